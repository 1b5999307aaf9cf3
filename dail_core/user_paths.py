"""Paths as users type them."""

import os
from pathlib import Path

PLACES = ("data.source", "method.file", "model.file")
"""Settings that say where something lies. What lies there identifies a run, and they do not."""


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. pathlib would raise on an unknown user, which a shell leaves as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111

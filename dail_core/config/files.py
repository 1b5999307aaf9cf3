"""Run files: a preset's name under `base`, and the settings that differ from it."""

import os
import tomllib
from pathlib import Path
from typing import Any

from dail_core.config.presets import PRESETS
from dail_core.config.resolve import anchor_paths
from dail_core.data.paths import read_text, written_path
from dail_core.errors import BadInput
from dail_core.settings.run import Flat
from dail_core.user_paths import user_path


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, decimals a point, "
            "and a path with backslashes single quotes."
        ) from None


def load_layer(base: str | os.PathLike[str], folder: Path = Path(), _chain: tuple[Path, ...] = ()) -> Flat:
    """The values that a preset or a run file gives, with those of its own `base`. Paths come back absolute."""
    if isinstance(base, str) and base in PRESETS:
        return dict(PRESETS[base])
    path = written_path(str(user_path(base)), folder) if isinstance(base, str | os.PathLike) else None
    if path is None or not path.is_file():
        raise BadInput(f"{str(base)!r} is neither a preset nor a file. The presets are {', '.join(PRESETS)}.")
    if path.resolve() in _chain:
        raise BadInput(f"{path} is its own base. Name a preset or another file.")
    values = read_toml(path)
    inherited = load_layer(values.pop("base"), path.parent, (*_chain, path.resolve())) if "base" in values else {}
    return inherited | anchor_paths(values, path.parent)

"""Run files: a preset's name under `base`, and the settings that differ from it."""

import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from dail_core.config.presets import PRESETS
from dail_core.config.resolve import anchor_paths
from dail_core.data.objects import Data, as_source
from dail_core.data.paths import read_text, written_path
from dail_core.errors import BadInput
from dail_core.settings.run import Flat
from dail_core.user_paths import user_path

Base = str | os.PathLike[str] | Data
"""A preset, a run file, or data to choose the settings for."""

_OF_DATA = (".parquet", ".csv", ".tsv", ".jsonl", ".txt", ".zip", ".tar.gz")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, decimals a point, "
            "and a path with backslashes single quotes."
        ) from None


def load_layer(
    base: Base,
    folder: Path = Path(),
    *,
    given: Flat | None = None,
    swept: Collection[str] = (),
    say: Callable[[str], None] | None = None,
    _chain: tuple[Path, ...] = (),
) -> Flat:
    """The values that a preset or a run file gives, with those of its own `base`. Paths come back absolute.

    For data, they are chosen to go with the settings that are `given` and `swept` on top, and `say` is told why.
    """
    if isinstance(base, str) and base in PRESETS:
        return dict(PRESETS[base])
    path = written_path(str(user_path(text := as_source(base))), folder)
    if not text or not os.path.exists(path):  # noqa: PTH110
        raise BadInput(f"{text!r} is neither a preset nor a file or folder. The presets are {', '.join(PRESETS)}.")
    if path.is_dir() or path.name.lower().endswith(_OF_DATA):
        from dail_core.config.choosing import choose

        chosen = choose(os.path.normpath(path.absolute()), given or {}, swept)
        if say:
            say(str(chosen))
        return chosen.layer
    if path.resolve() in _chain:
        raise BadInput(f"{path} is its own base. Name a preset or another file.")
    values = read_toml(path)
    inner = values.pop("base", None)
    values = anchor_paths(values, path.parent)
    if inner is None:
        return values
    if not isinstance(inner, str):
        raise BadInput(f"In {path}, base = {inner!r} is neither a preset nor a file or folder. Put its name in quotes.")
    chain = (*_chain, path.resolve())
    return load_layer(inner, path.parent, given=values | (given or {}), swept=swept, say=say, _chain=chain) | values

"""Sweep files, and the same thing as a Python mapping."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dail_core.config import anchor_paths, load_layer, read_toml
from dail_core.config.resolve import check_name
from dail_core.errors import BadInput
from dail_core.settings import Flat, flatten
from tune_spaces.built_in import BUILT_IN
from tune_spaces.space import ACCURACY, OBJECTIVES, Kind, Range, Row, Space

SpaceSource = str | os.PathLike[str] | Mapping[str, Any]


class _Search(BaseModel):
    """What [search] holds beside its settings."""

    model_config = ConfigDict(extra="allow", strict=True)

    trials: Annotated[int, Field(ge=1, le=100_000)] = 30
    objectives: list[str] = [ACCURACY]
    prune: bool = True


class _SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str | None = None
    base: str | Path = "digits"
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)] | None = None
    evaluate: Literal["test", "validation"] | None = None
    set: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    grid: dict[str, Any] = {}
    vary: dict[str, Any] = {}
    search: _Search | None = None


def load_space(
    source: SpaceSource,
    flags: Mapping[str, Any] | None = None,
    *,
    base: str | os.PathLike[str] | None = None,
    seeds: list[int] | None = None,
    trials: int | None = None,
) -> Space:
    """A built-in space, a sweep file or a mapping of the same form, with what the caller gives on top."""
    flags = anchor_paths(flags or {}, Path())
    layer = None if base is None else load_layer(base)
    if seeds is not None and "seed" in flags:
        raise BadInput(f"seed = {flags['seed']!r} and seeds = {seeds!r} are both given. Give one of them.")
    given = _parse({"seeds": seeds, "search": None if trials is None else {"trials": trials}}, "the arguments")

    if isinstance(source, str) and source in BUILT_IN:
        space = BUILT_IN[source](layer, flags)
    elif isinstance(source, Mapping):
        space = _from_file(_parse(source, "the sweep"), "sweep", Path(), layer)
    elif (path := Path(source).expanduser()).is_file():
        space = _from_file(_parse(read_toml(path), str(path)), path.stem, path.parent, layer)
    else:
        raise BadInput(f"{str(source)!r} is neither a space nor a file. The spaces are {', '.join(BUILT_IN)}.")

    if trials is not None and space.kind != "search":
        raise BadInput(f"trials = {trials}, but {space.name} is not a search: it runs every point. Leave trials out.")
    _check_evaluate(space.kind, flags)
    return space.with_flags(flags).sized(given.seeds, trials).checked()


def _parse(values: Mapping[str, Any], where: str) -> _SweepFile:
    try:
        return _SweepFile.model_validate(dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        remedy = first["msg"].replace("Input", "it", 1)
        if first["type"] == "extra_forbidden":
            remedy = f"a sweep holds only {', '.join(_SweepFile.model_fields)}. Fixed settings go under [set]"
        raise BadInput(f"In {where}, {'.'.join(map(str, first['loc']))} = {first['input']!r}: {remedy}.") from None


def _from_file(file: _SweepFile, name: str, folder: Path, base: Flat | None) -> Space:
    search = file.search or _Search()
    tables: dict[Kind, Any] = {"grid": file.grid, "vary": file.vary, "search": search.model_extra}
    kinds = [kind for kind, table in tables.items() if table]
    if not (kinds in ([], ["grid"]) if file.rows else len(kinds) == 1):
        raise BadInput(
            f"{name} sweeps settings under {' and '.join(f'[{kind}]' for kind in kinds) or 'no table'}. "
            "Give exactly one of [grid], [vary] and [search], or [[rows]] with or without a [grid]."
        )
    kind = "rows" if file.rows else kinds[0]
    fixed = anchor_paths(file.set, folder) | ({"evaluate": file.evaluate} if file.evaluate else {})
    _check_evaluate(kind, fixed)
    if unknown := [objective for objective in search.objectives if objective not in OBJECTIVES]:
        raise BadInput(f"search.objectives has {unknown[0]!r}. Choose from {', '.join(OBJECTIVES)}.")
    return Space(
        name=file.name or name,
        kind=kind,
        base=(load_layer(file.base, folder) if base is None else base) | fixed,
        axes=_axes(tables.get(kind, file.grid), kind, folder),
        rows=tuple(_row(row, folder) for row in file.rows) or Space.rows,
        seeds=tuple(dict.fromkeys(file.seeds or ())),
        trials=search.trials,
        objectives=tuple(search.objectives),
        prune=search.prune,
    )


def _check_evaluate(kind: Kind, given: Flat) -> None:
    if kind == "search" and given.get("evaluate") == "test":
        raise BadInput("evaluate = 'test', but a search never sees test images. Leave evaluate out.")


def _row(values: dict[str, Any], folder: Path) -> Row:
    settings = anchor_paths(values, folder)
    if not isinstance(label := settings.pop("label", None), str):
        raise BadInput(f'The row {values!r} has no name. Give each of [[rows]] a label = "...".')
    for name, value in settings.items():
        _check_sweepable(name, value)
    return Row(label, settings)


def _axes(table: Mapping[str, Any], kind: Kind, folder: Path) -> dict[str, list[Any] | Range]:
    given: Flat = {}
    for name, value in flatten(table).items():
        setting, _, part = name.rpartition(".")
        if part in Range.model_fields:
            given.setdefault(setting, {})[part] = value
        else:
            given[name] = value
    for name, value in given.items():
        _check_sweepable(name, value)
    return {
        name: _range(name, value) if kind == "search" and isinstance(value, dict) else _values(name, value, folder)
        for name, value in given.items()
    }


def _check_sweepable(name: str, value: object) -> None:
    check_name(name, value)
    if name in ("seed", "evaluate"):
        remedy = "List seeds at the top, as seeds = [1, 2, 3]" if name == "seed" else "Give it once, at the top"
        raise BadInput(f"{name} = {value!r} cannot be swept. {remedy}.")


def _values(name: str, given: Any, folder: Path) -> list[Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(values, list | tuple | range) or not values:
        raise BadInput(f"{name} = {given!r}: list the values to try, as in [1, 2]. Ranges are for [search].")
    anchored = [anchor_paths({name: value}, folder)[name] for value in values]
    return [value for place, value in enumerate(anchored) if value not in anchored[:place]]


def _range(name: str, given: dict[str, Any]) -> Range:
    try:
        found = Range.model_validate(given)
    except ValidationError:
        raise BadInput(f"{name} = {given!r}: a range has the numbers low and high, and may have log = true.") from None
    if found.low >= found.high or (found.log and found.low <= 0):
        raise BadInput(f"{name} = {given!r}: low should be under high, and above 0 if log = true.")
    return found

"""Sweep files, and the same thing as a Python mapping."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dail_core.config import PRESETS, Base, anchor_paths, load_layer, read_toml
from dail_core.config.resolve import check_name
from dail_core.data.objects import as_source, is_in_memory
from dail_core.errors import BadInput
from dail_core.settings import Flat, flatten
from dail_core.user_paths import user_path
from tune_spaces.built_in import BUILT_IN
from tune_spaces.design import Axes, Range
from tune_spaces.space import ACCURACY, OBJECTIVES, ORDER, Kind, Row, Space

SpaceSource = str | os.PathLike[str] | Mapping[str, Any]


_Seeds = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
_Trials = Annotated[int, Field(ge=1, le=100_000)]


class _Sobol(BaseModel):
    """What [sobol] holds beside its settings."""

    model_config = ConfigDict(extra="allow", strict=True)

    trials: _Trials = 64


class _Search(_Sobol):
    trials: _Trials = 30
    objectives: list[str] = [ACCURACY]
    prune: bool = True


class _SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str | None = None
    base: Base = "digits"
    seeds: _Seeds | None = None
    orders: _Seeds | None = None
    evaluate: Literal["test", "validation"] | None = None
    set: dict[str, Any] = {}
    rows: list[dict[str, Any]] = []
    grid: dict[str, Any] = {}
    vary: dict[str, Any] = {}
    search: _Search | None = None
    sobol: _Sobol | None = None


def load_space(
    source: SpaceSource,
    flags: Mapping[str, Any] | None = None,
    *,
    base: Base | None = None,
    seeds: Sequence[int] | None = None,
    orders: Sequence[int] | None = None,
    trials: int | None = None,
    say: Callable[[str], None] | None = None,
) -> Space:
    """A built-in space, a sweep file or a mapping of the same form, with what the caller gives on top."""
    flags = anchor_paths(flags or {}, Path())
    base = as_source(base) if base is not None and is_in_memory(base) else base

    def layer_of(own: Base, folder: Path, fixed: Flat, swept: Collection[str]) -> Flat:
        chosen, within = (own, folder) if base is None else (base, Path())
        return load_layer(chosen, within, given=fixed | flags, swept=swept, say=say)

    repeats = {}
    for name, values, setting in (("seeds", seeds, "seed"), ("orders", orders, ORDER)):
        if values is not None and setting in flags:
            raise BadInput(f"{setting} = {flags[setting]!r} and {name} = {values!r} are both given. Give one of them.")
        repeats[name] = list(values) if isinstance(values, tuple | range) else values
    given = _parse(repeats | {"search": None if trials is None else {"trials": trials}}, "the arguments")

    if isinstance(source, str) and source in BUILT_IN:
        space = BUILT_IN[source](None if base is None else load_layer(base, given=flags), flags)
        if base is not None and base not in PRESETS:  # what is chosen for data depends on what the space sweeps
            space = BUILT_IN[source](layer_of(base, Path(), {}, space.swept), flags)
    elif isinstance(source, Mapping):
        space = _from_file(_parse(source, "the sweep"), "sweep", Path(), layer_of)
    elif (path := user_path(source)).is_file():
        space = _from_file(_parse(read_toml(path), str(path)), path.stem, path.parent, layer_of)
    else:
        raise BadInput(f"{str(source)!r} is neither a space nor a file. The spaces are {', '.join(BUILT_IN)}.")

    if trials is not None and space.kind not in ("search", "sobol", "tuned"):
        raise BadInput(f"trials = {trials}, but {space.name} is not a search: it runs every point. Leave trials out.")
    _check_evaluate(space.kind, flags)
    return space.with_flags(flags).sized(given.seeds, given.orders, trials).checked()


def _parse(values: Mapping[str, Any], where: str) -> _SweepFile:
    try:
        return _SweepFile.model_validate(dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        remedy = first["msg"].replace("Input", "it", 1)
        if first["type"] == "extra_forbidden":
            remedy = f"a sweep holds only {', '.join(_SweepFile.model_fields)}. Fixed settings go under [set]"
        raise BadInput(f"In {where}, {'.'.join(map(str, first['loc']))} = {first['input']!r}: {remedy}.") from None


def _from_file(file: _SweepFile, name: str, folder: Path, layer_of: Callable[..., Flat]) -> Space:
    search, sobol = file.search or _Search(), file.sobol or _Sobol()
    tables: dict[Kind, Any] = {
        "grid": file.grid,
        "vary": file.vary,
        "search": search.model_extra,
        "sobol": sobol.model_extra,
    }
    kinds = [kind for kind, table in tables.items() if table]
    if not ({*kinds} <= {"grid", "search"} if file.rows else len(kinds) == 1):
        raise BadInput(
            f"{name} sweeps settings under {' and '.join(f'[{kind}]' for kind in kinds) or 'no table'}. Give exactly "
            "one of [grid], [vary], [search] and [sobol], or [[rows]] with or without a [grid] and a [search]."
        )
    shared = _axes(tables["search"] if file.rows else {}, "search", folder)
    rows = tuple(_row(row, shared, folder) for row in file.rows)
    kind = ("tuned" if any(row.search for row in rows) else "rows") if rows else kinds[0]
    axes = _axes(file.grid, "grid", folder) if rows else _axes(tables[kind], kind, folder)
    if twice := [setting for row in rows for setting in row.search if setting in axes]:
        raise BadInput(f"{twice[0]} is both searched and under [grid]. Keep one of the two.")
    fixed = anchor_paths(file.set, folder) | ({"evaluate": file.evaluate} if file.evaluate else {})
    _check_evaluate(kind, fixed)
    if unknown := [objective for objective in search.objectives if objective not in OBJECTIVES]:
        raise BadInput(f"search.objectives has {unknown[0]!r}. Choose from {', '.join(OBJECTIVES)}.")
    swept = [*axes, *(setting for row in rows for setting in (*row.settings, *row.search))]
    return Space(
        name=file.name or name,
        kind=kind,
        base=layer_of(file.base, folder, fixed, swept) | fixed,
        axes=axes,
        rows=rows or Space.rows,
        seeds=tuple(file.seeds or ()),
        orders=tuple(file.orders or ()),
        trials=sobol.trials if kind == "sobol" else search.trials,
        objectives=tuple(search.objectives),
        prune=search.prune,
    )


def _check_evaluate(kind: Kind, given: Flat) -> None:
    if kind == "search" and given.get("evaluate") == "test":
        raise BadInput("evaluate = 'test', but a search never sees test images. Leave evaluate out.")


def _row(values: dict[str, Any], shared: Axes, folder: Path) -> Row:
    """`shared` is searched for every row, except where the row fixes a setting or has a range of its own."""
    flat = flatten(values)
    own = {name.removeprefix("search."): flat.pop(name) for name in list(flat) if name.startswith("search.")}
    if budget := own.keys() & _Search.model_fields.keys():
        raise BadInput(f"A row has its own search.{min(budget)}. Every row gets the same: give it under [search].")
    settings = anchor_paths(flat, folder)
    if not isinstance(label := settings.pop("label", None), str) or not label.strip():
        raise BadInput(f'The row {values!r} has no name. Give each of [[rows]] a label = "...".')
    for name, value in settings.items():
        _check_sweepable(name, value)
    inherited = {name: axis for name, axis in shared.items() if name not in settings}
    return Row(label, settings, search={**inherited, **_axes(own, "search", folder)})


def _axes(table: Mapping[str, Any], kind: Kind, folder: Path) -> Axes:
    given: Flat = {}
    for name, value in flatten(table).items():
        setting, _, part = name.rpartition(".")
        if part in Range.model_fields:
            given.setdefault(setting, {})[part] = value
        else:
            given[name] = value
    for name, value in given.items():
        _check_sweepable(name, value)
    has_ranges = kind in ("search", "sobol")
    return {
        name: _range(name, value) if has_ranges and isinstance(value, dict) else _values(name, value, folder)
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
        raise BadInput(
            f"{name} = {given!r}: list the values to try, as in [1, 2]. Ranges are for [search] and [sobol]."
        )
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

"""What a sweep covers, checked before any work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from math import prod
from typing import Any, Literal, Self

from dail_core.config import resolve
from dail_core.errors import BadInput
from dail_core.settings import Flat, Settings
from tune_spaces.design import Axes, Range, spread

__all__ = ["ACCURACY", "OBJECTIVES", "ORDER", "Kind", "Range", "Row", "Space", "SweepPoint"]

Kind = Literal["grid", "vary", "rows", "search", "sobol", "tuned"]

ACCURACY = "average_accuracy"
OBJECTIVES = {ACCURACY: "max", "memory.size": "min", "seconds": "min", "flops": "min"}
ORDER = "data.order_seed"
MOST_RUNS = 20_000


@dataclass(frozen=True)
class Row:
    """Settings that change together, as in a row of the paper's Table 1."""

    label: str | None
    settings: Flat
    preset: Flat = field(default_factory=dict)
    """Lies under the space's base, for tables that span several benchmarks."""
    search: Axes = field(default_factory=dict)
    """In a tuned comparison, what is searched for this row."""


@dataclass(frozen=True)
class SweepPoint:
    settings: Settings
    params: Flat
    """The swept settings' values."""
    label: str | None = None
    varied: str | None = None
    chosen_by: str | None = None
    """The id of the search that it won."""


@dataclass(frozen=True)
class Space:
    name: str
    kind: Kind
    base: Flat
    """The given values that all runs share."""
    axes: Axes
    rows: tuple[Row, ...] = (Row(None, {}),)
    seeds: tuple[int, ...] = ()
    """Empty: the base's own seed."""
    orders: tuple[int, ...] = ()
    """Values of data.order_seed, each trained with each seed. Empty: the base's own."""
    trials: int = 30
    objectives: tuple[str, ...] = (ACCURACY,)
    prune: bool = True

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys([*(name for row in self.rows for name in row.settings), *self.axes]))

    @property
    def base_settings(self) -> Settings:
        return resolve(self.rows[0].preset, self.base)

    @property
    def repeats(self) -> list[tuple[int, int | None]]:
        """The seed and the order of each of a point's runs."""
        return [(seed, order) for order in self.orders or (None,) for seed in self.seeds]

    def with_flags(self, flags: Flat) -> Self:
        """A flag fixes its setting: it ends that axis and picks among rows. Under [vary] it moves the base."""
        rows = tuple(
            replace(row, search=_without(row.search, flags))
            for row in self.rows
            if all(flags.get(name, it) == it for name, it in row.settings.items())
        )
        axes = self.axes if self.kind == "vary" else _without(self.axes, flags)
        if not rows or (self.kind in ("search", "sobol") and not axes):
            given = ", ".join(f"{name} = {flags[name]!r}" for name in self.swept if name in flags)
            raise BadInput(f"{given} leaves nothing of {self.name} to sweep. Leave it out, or use `dail run`.")
        seeds, orders = () if "seed" in flags else self.seeds, () if ORDER in flags else self.orders
        return replace(self, base=self.base | flags, axes=axes, rows=rows, seeds=seeds, orders=orders)

    def sized(self, seeds: Sequence[int] | None, orders: Sequence[int] | None, trials: int | None) -> Self:
        seeds, orders = tuple(dict.fromkeys(seeds or self.seeds)), tuple(dict.fromkeys(orders or self.orders))
        return replace(self, seeds=seeds, orders=orders, trials=trials or self.trials)

    def checked(self) -> Self:
        """Fills in what follows from the rest, and refuses a space with a bad value or a setting without effect."""
        searched = [name for row in self.rows for name in row.search]
        if self.orders and ORDER in (*self.swept, *searched):
            raise BadInput(f"orders = {list(self.orders)} is given, and {ORDER} is swept too. Keep only orders.")
        base = self.base | ({ORDER: self.orders[0]} if self.orders else {})
        space = replace(self, base=base, seeds=self.seeds or (self.base_settings.seed,))
        if self.kind == "search":
            space = space._as_search()
        elif (runs := space._choice_count() * len(self.rows) * len(space.repeats)) > MOST_RUNS:
            raise BadInput(f"{self.name} has {runs:,} runs, over {MOST_RUNS:,}. List fewer values or use [search].")
        points = space.points()
        for name in space.axes:
            _check_effect(name, (point for point in points if name in point.params))
        if len(self.orders) > 1:
            _check_effect(ORDER, points)
        corners = [(row, space._corners(row, cell)) for row, cell in space.contests()]
        for name in searched:
            _check_effect(name, (point for row, own in corners if name in row.search for point in own))
        return space

    def points(self) -> list[SweepPoint]:
        """Every point of a grid, seeds innermost so that neighbours can train side by side. A search's corners."""
        return [
            self.point(params, seed, row, varied, order)
            for row, (varied, params), (seed, order) in product(self.rows, self._choices(), self.repeats)
        ]

    def point(
        self, params: Flat, seed: int, row: Row | None = None, varied: str | None = None, order: int | None = None
    ) -> SweepPoint:
        row = row or self.rows[0]
        repeat = {"seed": seed} | ({} if order is None else {ORDER: order})
        settings = resolve(row.preset, self.base, row.settings, params, repeat)
        flat = settings.flat()
        return SweepPoint(settings, {name: flat[name] for name in row.settings | params}, row.label, varied)

    def contests(self) -> list[tuple[Row, Flat]]:
        """In a tuned comparison, each row with each cell of the grid."""
        return [(row, cell) for row in self.rows for _, cell in self._choices()] if self.kind == "tuned" else []

    def search_for(self, row: Row, cell: Flat) -> "Space | None":
        """Over those of the row's searched settings that act on it. None if there are none."""
        corners = self._corners(row, cell)
        axes = {name: it for name, it in row.search.items() if not all(p.settings.unmet_need(name) for p in corners)}
        name = ", ".join([f"{self.name}: {row.label}", *(f"{setting} = {value}" for setting, value in cell.items())])
        base = row.preset | self.base | row.settings | cell
        return (
            replace(self, name=name, kind="search", base=base, axes=axes, rows=Space.rows).checked() if axes else None
        )

    def _corners(self, row: Row, cell: Flat) -> list[SweepPoint]:
        return [self.point(cell | corner, self.seeds[0], row) for corner in _corners(row.search)]

    def _choices(self) -> list[tuple[str | None, Flat]]:
        """The swept values of each point, beside the setting that it varies."""
        if self.kind == "search":
            return [(None, corner) for corner in _corners(self.axes)]
        if self.kind == "sobol":
            return [(None, it) for it in islice(spread(self.axes, self.base_settings.flat()), self.trials)]
        lists = _listed(self.axes)
        if self.kind == "vary":
            return [(name, {name: value}) for name, values in lists.items() for value in values]
        return [(None, dict(zip(lists, values, strict=True))) for values in product(*lists.values())]

    def _choice_count(self) -> int:
        sizes = list(map(len, _listed(self.axes).values()))
        return {"vary": sum(sizes), "sobol": self.trials}.get(self.kind, prod(sizes))

    def _as_search(self) -> Self:
        # More memory always wins, so accuracy alone would only find the range's upper end.
        costs = [*self.objectives, *(["memory.size"] if "memory.size" in self.axes else [])]
        objectives = tuple(dict.fromkeys([ACCURACY, *costs]))
        return replace(
            self,
            base=self.base | {"evaluate": "validation"},
            objectives=objectives,
            prune=self.prune and len(objectives) == 1,
        )


def _without(axes: Axes, fixed: Flat) -> Axes:
    return {name: axis for name, axis in axes.items() if name not in fixed}


def _listed(axes: Axes) -> dict[str, list[Any]]:
    return {name: [it.low, it.high] if isinstance(it, Range) else it for name, it in axes.items()}


def _corners(axes: Axes) -> list[Flat]:
    """Each listed value and each end of a range once."""
    lists = _listed(axes)
    first = {name: values[0] for name, values in lists.items()}
    return [first | {name: value} for name, values in lists.items() for value in values]


def _check_effect(name: str, points: Iterable[SweepPoint]) -> None:
    if all(needs := [point.settings.unmet_need(name) for point in points]):
        raise BadInput(f"{name} is swept but has no effect here: it needs {needs[0]}. Set that, or drop it.")

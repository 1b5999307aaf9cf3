"""What a sweep covers, checked before any work."""

from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from dail_core.config import resolve
from dail_core.errors import BadInput
from dail_core.settings import Flat, Settings

Kind = Literal["grid", "vary", "rows", "search"]

ACCURACY = "average_accuracy"
OBJECTIVES = {ACCURACY: "max", "memory.size": "min", "seconds": "min"}
MOST_RUNS = 20_000


class Range(BaseModel):
    """An interval to search. It holds whole numbers if its setting does."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False


@dataclass(frozen=True)
class Row:
    """Settings that change together, as in a row of the paper's Table 1."""

    label: str | None
    settings: Flat
    preset: Flat = field(default_factory=dict)
    """Lies under the space's base, for tables that span several benchmarks."""


@dataclass(frozen=True)
class SweepPoint:
    settings: Settings
    params: Flat
    """The swept settings' values."""
    label: str | None = None
    varied: str | None = None


@dataclass(frozen=True)
class Space:
    name: str
    kind: Kind
    base: Flat
    """The given values that all runs share."""
    axes: dict[str, list[Any] | Range]
    rows: tuple[Row, ...] = (Row(None, {}),)
    seeds: tuple[int, ...] = ()
    """Empty: the base's own seed."""
    trials: int = 30
    objectives: tuple[str, ...] = (ACCURACY,)
    prune: bool = True

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys([*(name for row in self.rows for name in row.settings), *self.axes]))

    @property
    def base_settings(self) -> Settings:
        return resolve(self.rows[0].preset, self.base)

    def with_flags(self, flags: Flat) -> Self:
        """A flag fixes its setting: it ends that axis and picks among rows. Under [vary] it moves the base."""
        rows = tuple(row for row in self.rows if all(flags.get(name, it) == it for name, it in row.settings.items()))
        axes = {name: values for name, values in self.axes.items() if self.kind == "vary" or name not in flags}
        if not rows or (self.kind == "search" and not axes):
            given = ", ".join(f"{name} = {flags[name]!r}" for name in self.swept if name in flags)
            raise BadInput(f"{given} leaves nothing of {self.name} to sweep. Leave it out, or use `dail run`.")
        return replace(self, base=self.base | flags, axes=axes, rows=rows, seeds=() if "seed" in flags else self.seeds)

    def sized(self, seeds: list[int] | None, trials: int | None) -> Self:
        return replace(self, seeds=tuple(dict.fromkeys(seeds or self.seeds)), trials=trials or self.trials)

    def checked(self) -> Self:
        """Fills in what follows from the rest, and refuses a space with a bad value or a setting without effect."""
        space = replace(self, seeds=self.seeds or (self.base_settings.seed,))
        if self.kind == "search":
            space = space._as_search()
        else:
            sizes = [len(values) for values in self.axes.values() if isinstance(values, list)]
            runs = (sum(sizes) if self.kind == "vary" else prod(sizes)) * len(self.rows) * len(space.seeds)
            if runs > MOST_RUNS:
                raise BadInput(f"{self.name} has {runs:,} runs, over {MOST_RUNS:,}. List fewer values or use [search].")
        points = space.points()
        for name in space.axes:
            needs = [point.settings.unmet_need(name) for point in points if name in point.params]
            if all(needs):
                raise BadInput(f"{name} is swept but has no effect here: it needs {needs[0]}. Set that, or drop it.")
        return space

    def points(self) -> list[SweepPoint]:
        """Every point of a grid, seeds innermost so that neighbours can train side by side. A search's corners."""
        lists = {name: [it.low, it.high] if isinstance(it, Range) else it for name, it in self.axes.items()}
        choices: list[tuple[str | None, Flat]]
        if self.kind == "vary":
            choices = [(name, {name: value}) for name, values in lists.items() for value in values]
        elif self.kind == "search":
            first = {name: values[0] for name, values in lists.items()}
            choices = [(None, first | {name: value}) for name, values in lists.items() for value in values]
        else:
            choices = [(None, dict(zip(lists, values, strict=True))) for values in product(*lists.values())]
        return [
            self.point(params, seed, row, varied)
            for row, (varied, params), seed in product(self.rows, choices, self.seeds)
        ]

    def point(self, params: Flat, seed: int, row: Row | None = None, varied: str | None = None) -> SweepPoint:
        row = row or self.rows[0]
        settings = resolve(row.preset, self.base, row.settings, params, {"seed": seed})
        flat = settings.flat()
        return SweepPoint(settings, {name: flat[name] for name in row.settings | params}, row.label, varied)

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

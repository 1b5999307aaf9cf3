"""A table's cells and how they read, before it is written in any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from dail_analysis.names import value_text
from dail_core.statistics import Estimate

CONDITIONS = {"evaluate": "Measured on {} images.", "mixture.e_step": "E-step: {}."}
"""Without these a table could be mistaken for another."""

_MOST_INTERVALS_IN_LINE = 6


@dataclass(frozen=True)
class Failures:
    """A point that failed on some of its seeds, with the estimate from the others."""

    rest: Estimate | None
    count: int

    def __str__(self) -> str:
        return f"{self.count} of {self.count + self.rest.runs} failed" if self.rest else "failed"


Cell = Estimate | Failures | float | str | None
Record = dict[str, float | str | None]


@dataclass(frozen=True)
class Column:
    name: str
    digits: int | None = None
    """Decimals of a measured number. None for text, counts and the values of settings."""
    signed: bool = False
    group: str = ""
    """A heading that it shares with its neighbours."""
    key: str = ""
    """The setting or the metric whose values it holds."""
    unit: str = ""

    @property
    def title(self) -> str:
        return f"{self.group} {self.name}" if self.group else self.name


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    runs: Mapping[int, str] = field(default_factory=dict)
    """The run behind a column's cell. The first one also stands for the row."""
    best: frozenset[int] = frozenset()
    """The columns whose cell is the best of those that it is compared with."""
    like_best: frozenset[int] = frozenset()
    signed: bool = False
    conditions: Mapping[str, str] = field(default_factory=dict)
    """Its values of `CONDITIONS`."""
    lists: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The items of each cell that lists several."""


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    """The first says how to read the numbers. The others are remarks, which a printed caption leaves out."""
    subject: str = ""
    """What was trained on what, where the rows do not say."""
    key: str = ""
    """What bold and italics mean."""
    warnings: Sequence[str] = ()
    """What was said about its runs. It stays with the numbers in every format."""

    @cached_property
    def constants(self) -> dict[str, str]:
        """Each condition's values over all rows."""
        found = {
            name: {value for row in self.rows for value in row.conditions.get(name, "").split(" and ")} - {""}
            for name in CONDITIONS
        }
        return {name: " and ".join(sorted(values)) for name, values in found.items() if values}

    @cached_property
    def scope(self) -> str:
        """What the rows are of."""
        conditions = (CONDITIONS[name].format(value) for name, value in self.constants.items())
        return " ".join([*([f"{self.subject}."] if self.subject else []), *conditions])

    @cached_property
    def units(self) -> str:
        names: dict[str, dict[str, None]] = {}
        for column in (column for column in self.columns if column.unit):
            names.setdefault(column.unit, {})[column.name] = None
        return " ".join(f"{', '.join(alike)}: in {unit}." for unit, alike in names.items())

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper line of the header, if there is one: each heading, and how many columns it spans."""
        spans = [(name, len(list(alike))) for name, alike in groupby(column.group for column in self.columns)]
        return spans if any(name for name, _ in spans) else []

    @property
    def numeric(self) -> list[bool]:
        return [not found for found in self._holding(str)]

    @property
    def stacks_intervals(self) -> bool:
        """Whether it would be too wide for a page, were each interval not set below its mean."""
        return sum(self._holding(Estimate)) > _MOST_INTERVALS_IN_LINE

    @cached_property
    def parts(self) -> list[list[tuple[str, str]]]:
        """Each cell's text, and what is set in small type after it."""
        return [
            [
                cell_parts(cell, column.digits, signed=column.signed or row.signed)
                for column, cell in zip(self.columns, row.cells, strict=True)
            ]
            for row in self.rows
        ]

    @property
    def texts(self) -> list[list[str]]:
        return [[f"{main} {aside}" if aside else main for main, aside in row] for row in self.parts]

    def records(self) -> list[Record]:
        """Plain rows at full precision, as pandas takes them. Intervals and failures get columns of their own."""
        titles = [column.title for column in self.columns]
        kinds = list(zip(titles, self._holding(Estimate, Failures), self._holding(Failures), strict=True))
        records = []
        for row in self.rows:
            record: Record = {}
            for (title, has_interval, has_failures), cell in zip(kinds, row.cells, strict=True):
                found = cell.rest if isinstance(cell, Failures) else cell
                record[title] = cell_value(cell)
                if has_interval:
                    record[f"{title} ci95"] = found.interval if isinstance(found, Estimate) else None
                if has_failures:
                    record[f"{title} failed"] = cell.count if isinstance(cell, Failures) else 0
            record |= {name: row.conditions.get(name) for name in self.constants}
            records.append(record | ({"notes": row.conditions.get("notes")} if self.warnings else {}))
        return records

    def _holding(self, *kinds: type) -> list[bool]:
        return [not types.isdisjoint(kinds) for types in self._types]

    @cached_property
    def _types(self) -> list[set[type]]:
        return [{type(row.cells[i]) for row in self.rows} for i in range(len(self.columns))]


class Lines(NamedTuple):
    """A written table in pieces, so that the report can export just the rows that a reader has filtered and sorted."""

    head: str
    rows: list[str]
    foot: str = ""
    scope: str = ""
    """The part of the head that holds only for all rows together."""

    def __str__(self) -> str:
        return self.head + "".join(self.rows) + self.foot


def cell_value(cell: Cell) -> float | str | None:
    found = cell.rest if isinstance(cell, Failures) else cell
    return found.mean if isinstance(found, Estimate) else found


def cell_parts(cell: Cell, digits: int | None = 2, *, signed: bool = False) -> tuple[str, str]:
    if cell is None:
        return "", ""
    if isinstance(cell, Failures):
        return (cell_parts(cell.rest, digits)[0], f"({cell})") if cell.rest else (str(cell), "")
    if isinstance(cell, Estimate):
        mean = cell_parts(cell.mean, digits, signed=signed)[0]
        return mean, "" if cell.interval is None else f"± {cell.interval:.{digits}f}"
    if isinstance(cell, str) or digits is None:
        return value_text(cell), ""
    return f"{cell:{'+' if signed else ''}z.{digits}f}", ""


def cell_text(cell: Cell, digits: int | None = 2, *, signed: bool = False) -> str:
    return " ".join(filter(None, cell_parts(cell, digits, signed=signed)))

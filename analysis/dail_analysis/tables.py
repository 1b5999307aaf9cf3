"""A result table, before it is written in any format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from dail_analysis.metrics import Metric
from dail_analysis.names import short_name, value_text
from dail_analysis.runs import Point, Run, evaluated_on
from dail_analysis.statistics import Estimate

Cell = Estimate | float | str | None

_MOST_INTERVALS_IN_LINE = 6


@dataclass(frozen=True)
class Column:
    name: str
    digits: int | None = None
    """Decimals of a measured number. None for text, counts and the values of settings."""
    signed: bool = False
    group: str = ""
    """A heading that it shares with its neighbours."""
    setting: str = ""
    """The setting whose values it holds."""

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


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    constants: Mapping[str, str] = field(default_factory=dict)
    """What holds for every row and has to travel with the numbers."""
    notes: Sequence[str] = ()
    """The first says how to read the numbers. The others are remarks, which a printed caption leaves out."""
    subject: str = ""
    """What was trained on what, where the rows do not say."""
    key: str = ""
    """What bold and italics mean, where nothing else in the table says the same."""

    @property
    def conditions(self) -> str:
        evaluate, e_step = self.constants.get("evaluate"), self.constants.get("mixture.e_step")
        parts = (self.subject, evaluate and f"Measured on {evaluate} images", e_step and f"E-step: {e_step}")
        return " ".join(f"{part}." for part in parts if part)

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
    def texts(self) -> list[list[str]]:
        return [
            [
                cell_text(cell, column.digits, signed=column.signed or row.signed)
                for column, cell in zip(self.columns, row.cells, strict=True)
            ]
            for row in self.rows
        ]

    def render(self, format: str = "md") -> str:
        """As `md`, `csv` or `latex`."""
        from dail_analysis.formats import render

        return render([self], format)

    def records(self) -> list[dict[str, float | str | None]]:
        """Plain rows at full precision, as pandas takes them. An interval gets a column of its own."""
        titles, estimated = [column.title for column in self.columns], self._holding(Estimate)
        records = []
        for row in self.rows:
            record: dict[str, float | str | None] = {}
            for title, cell, has_interval in zip(titles, row.cells, estimated, strict=True):
                record[title] = cell.mean if isinstance(cell, Estimate) else cell
                if has_interval:
                    record[f"{title} ci95"] = cell.interval if isinstance(cell, Estimate) else None
            records.append(record | dict(self.constants))
        return records

    def _holding(self, kind: type) -> list[bool]:
        return [any(isinstance(row.cells[i], kind) for row in self.rows) for i in range(len(self.columns))]

    def __str__(self) -> str:
        return self.render()

    _repr_markdown_ = __str__


class Lines(NamedTuple):
    """A written table in pieces, so that the report can export just the rows that a reader has filtered and sorted."""

    head: str
    rows: list[str]
    foot: str = ""

    def __str__(self) -> str:
        return self.head + "".join(self.rows) + self.foot


def cell_text(cell: Cell, digits: int | None = 2, *, signed: bool = False) -> str:
    if cell is None:
        return ""
    if isinstance(cell, Estimate):
        mean = cell_text(cell.mean, digits, signed=signed)
        return mean if cell.interval is None else f"{mean} ± {cell.interval:.{digits}f}"
    if isinstance(cell, str) or digits is None:
        return value_text(cell)
    return f"{cell:{'+' if signed else ''}z.{digits}f}"


def setting_column(setting: str) -> Column:
    return Column(short_name(setting), setting=setting)


def setting_cell(value: object) -> Cell:
    return value if value is None or type(value) in (int, float) else value_text(value)  # type: ignore[return-value]


def metric_columns(metric: Metric, group: str = "", *, beside_paper: bool) -> list[Column]:
    columns = [Column(metric.short, metric.digits, group=group)]
    if beside_paper:
        columns.append(Column(f"{metric.short} paper", metric.digits, group=group))
        columns.append(Column(f"{metric.short} diff", metric.digits, signed=True, group=group))
    return columns


def metric_cells(point: Point | None, metric: Metric, theirs: float | None, *, beside_paper: bool) -> list[Cell]:
    ours = point.estimate(metric) if point else None
    return [ours, theirs, ours.mean - theirs if ours and theirs is not None else None] if beside_paper else [ours]


def seeds_cell(points: Iterable[Point]) -> Cell:
    counts = [len(point.runs) for point in points]
    return counts[0] if len(set(counts)) == 1 else "/".join(map(str, counts))


def interval_note(points: Iterable[Point]) -> str:
    counts = {len(point.runs) for point in points}
    if counts == {1}:
        return "One seed, so no intervals."
    note = f"Mean ± 95% interval (Student's t) over {f'{min(counts)} ' if len(counts) == 1 else ''}seeds."
    return f"{note} One seed gives no interval." if 1 in counts else note


def constants_of(runs: Iterable[Run]) -> dict[str, str]:
    """The hold-out and the E-step, without which a table could be mistaken for another."""
    runs = list(runs)
    e_steps = sorted({step for run in runs if (step := run.settings.get("mixture.e_step"))})
    return {"evaluate": evaluated_on(runs)} | ({"mixture.e_step": " and ".join(e_steps)} if e_steps else {})

"""A result table, before it is written in any format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dail_analysis.names import describe, value_text
from dail_analysis.runs import Run, evaluated_on
from dail_analysis.statistics import Estimate

Cell = Estimate | float | str | None

INTERVAL_NOTE = "Mean ± 95% interval over seeds (Student's t). One seed gives no interval."


@dataclass(frozen=True)
class Column:
    name: str
    digits: int | None = None
    """Decimals of a measured number. None for text, counts and the values of settings."""
    signed: bool = False

    def text(self, cell: Cell) -> str:
        if cell is None:
            return ""
        if isinstance(cell, Estimate):
            return self.text(cell.mean) + ("" if cell.interval is None else f" ± {cell.interval:.{self.digits}f}")
        if isinstance(cell, str) or self.digits is None:
            return value_text(cell)
        return f"{cell:{'+' if self.signed else ''}z.{self.digits}f}"


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    runs: Mapping[int, str] = field(default_factory=dict)
    """The run behind a column's cell. The first one also stands for the row."""
    best: frozenset[int] = frozenset()
    """The columns in which this row is the best."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    constants: Mapping[str, str] = field(default_factory=dict)
    """What holds for every row and has to travel with the numbers."""
    notes: Sequence[str] = ()

    @property
    def caption(self) -> str:
        return f"{self.title} ({describe(self.constants)})" if self.constants else self.title

    def render(self, format: str = "md") -> str:
        """As `md`, `csv` or `latex`."""
        from dail_analysis.formats import render

        return render([self], format)

    def records(self) -> list[dict[str, float | str | None]]:
        """Plain rows at full precision, as pandas takes them. An interval gets a column of its own."""
        estimated = [any(isinstance(row.cells[i], Estimate) for row in self.rows) for i in range(len(self.columns))]
        records = []
        for row in self.rows:
            record: dict[str, float | str | None] = {}
            for column, cell, has_interval in zip(self.columns, row.cells, estimated, strict=True):
                record[column.name] = cell.mean if isinstance(cell, Estimate) else cell
                if has_interval:
                    record[f"{column.name} ci95"] = cell.interval if isinstance(cell, Estimate) else None
            records.append(record | dict(self.constants))
        return records

    def __str__(self) -> str:
        return self.render()

    _repr_markdown_ = __str__


def setting_cell(value: object) -> Cell:
    return value if value is None or type(value) in (int, float) else value_text(value)  # type: ignore[return-value]


def constants_of(runs: Iterable[Run]) -> dict[str, str]:
    """The hold-out and the E-step, without which a table could be mistaken for another."""
    runs = list(runs)
    e_steps = sorted({step for run in runs if (step := run.settings.get("mixture.e_step"))})
    return {"evaluate": evaluated_on(runs)} | ({"mixture.e_step": " and ".join(e_steps)} if e_steps else {})

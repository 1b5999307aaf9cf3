"""A result table, and the pieces that all of them are made of."""

from collections.abc import Iterable

from dail_analysis.formats import render
from dail_analysis.metrics import Metric
from dail_analysis.names import listed, short_name, value_text
from dail_analysis.runs import Point, Run, evaluated_on, group
from dail_analysis.sheet import Cell, Column, Failures, Row, Sheet

__all__ = ["Column", "Row", "Table"]

_MOST_WARNINGS = 8


class Table(Sheet):
    def render(self, format: str = "md") -> str:
        """As `md`, `csv` or `latex`."""
        return render([self], format)

    def __str__(self) -> str:
        return self.render()

    _repr_markdown_ = __str__


def setting_column(setting: str) -> Column:
    return Column(short_name(setting), key=setting)


def setting_cell(value: object) -> Cell:
    return value if value is None or type(value) in (int, float) else value_text(value)  # type: ignore[return-value]


def metric_column(metric: Metric, group: str = "") -> Column:
    return Column(metric.short, metric.digits, group=group, key=metric.name, unit=metric.unit)


def difference_column(metric: Metric, name: str, group: str = "") -> Column:
    unit = "points" if metric.unit == "%" else metric.unit
    return Column(name, metric.digits, signed=True, group=group, key=metric.name, unit=unit)


def metric_columns(metric: Metric, group: str = "", *, beside_paper: bool) -> list[Column]:
    columns = [metric_column(metric, group)]
    if beside_paper:
        columns.append(Column(f"{metric.short} paper", metric.digits, group=group))
        columns.append(difference_column(metric, f"{metric.short} diff", group))
    return columns


def point_cell(point: Point, metric: Metric) -> Cell:
    return Failures(point.estimate(metric), len(point.failed)) if point.failed else point.estimate(metric)


def metric_cells(point: Point | None, metric: Metric, theirs: float | None, *, beside_paper: bool) -> list[Cell]:
    ours = point.estimate(metric) if point and not point.failed else None
    cell = point_cell(point, metric) if point else None
    return [cell, theirs, ours.mean - theirs if ours and theirs is not None else None] if beside_paper else [cell]


def repeats_column(points: Iterable[Point]) -> Column:
    return Column("Runs" if _has_orders(points) else "Seeds")


def repeats_cell(points: Iterable[Point]) -> Cell:
    counts = [len(point.runs) for point in points]
    return counts[0] if len(set(counts)) == 1 else "/".join(map(str, counts))


def interval_note(points: Iterable[Point]) -> str:
    points = list(points)
    counts = {len(point.runs) for point in points} - {0}
    if _has_orders(points):
        runs = [run for point in points for run in point.runs]
        orders, seeds = (listed(map(str, sorted({run.repeat[part] or 0 for run in runs}))) for part in (0, 1))
        note = f"Mean ± 95% interval (Student's t) over the orders {orders}, each averaged over its seeds ({seeds})."
    elif counts <= {1}:
        note = "One seed, so no intervals."
    else:
        note = f"Mean ± 95% interval (Student's t) over {f'{min(counts)} ' if len(counts) == 1 else ''}seeds."
        note += " One seed gives no interval." if 1 in counts else ""
    return note + (" What failed on any seed is never best." if any(point.failed for point in points) else "")


def conditions_of(runs: Iterable[Run]) -> dict[str, str]:
    runs = list(runs)
    e_steps = sorted({step for run in runs if (step := run.settings.get("mixture.e_step"))})
    notes = dict.fromkeys(note for run in runs for note in run.notes)
    found = {"evaluate": evaluated_on(runs), "mixture.e_step": " and ".join(e_steps), "notes": " ".join(notes)}
    return {name: value for name, value in found.items() if value}


def warnings_of(runs: Iterable[Run]) -> list[str]:
    """The runs' notes, each with the runs that it is about unless that is all of them."""
    runs = list(dict.fromkeys(runs))
    notes = group(((note, run) for run in runs for note in run.notes), lambda pair: pair[0])
    warnings = [
        note if len(about) == len(runs) else f"{note} (Runs: {listed(run.id for _, run in about)}.)"
        for note, about in notes.items()
    ]
    more = len(warnings) - _MOST_WARNINGS
    return warnings[:_MOST_WARNINGS] + ([f"{more} more notes stand in the runs' own views."] if more > 0 else [])


def _has_orders(points: Iterable[Point]) -> bool:
    return len({run.repeat[0] for point in points for run in point.runs} - {None}) > 1

"""A sensitivity study as a table: a row for each value, to sort and compute with, or a column for each, to print."""

from collections.abc import Iterator, Sequence

from dail_analysis import paper
from dail_analysis.metrics import AVERAGE, FINAL, Metric
from dail_analysis.names import describe, full_name
from dail_analysis.runs import Point, what_was_trained
from dail_analysis.sensitivity import Line, Sensitivity
from dail_analysis.tables import (
    Column,
    Row,
    Table,
    conditions_of,
    interval_note,
    metric_cells,
    metric_column,
    metric_columns,
    repeats_cell,
    repeats_column,
    setting_cell,
    setting_column,
    warnings_of,
)
from dail_core.errors import BadInput

MOST_VALUES_ACROSS = 8
_LIKE_BEST = "cannot be told from it (95% interval of the paired difference)"


def sensitivity_table(study: Sensitivity, metrics: Sequence[Metric] = (), layout: str = "rows") -> Table:
    """The layout `paper` is `columns` as long as they fit a page, and `rows` otherwise."""
    if layout not in ("rows", "columns", "paper"):
        raise BadInput(f"layout = {layout!r}: choose from rows, columns, paper.")
    across = layout == "columns" or (layout == "paper" and len(study.values) <= MOST_VALUES_ACROSS)
    return (_in_columns if across else _in_rows)(study, metrics or (FINAL, AVERAGE))


def _in_rows(study: Sensitivity, metrics: Sequence[Metric]) -> Table:
    """The last metric decides what a row's note says."""
    others = list(dict.fromkeys(name for line in study.lines for name in line.others))
    in_paper = [m for m in metrics if any(study.paper_value(point, m) is not None for point in study.points)]
    columns, places = list(map(setting_column, (*others, study.setting))), {}
    for metric in metrics:
        places[metric] = len(columns)
        columns += metric_columns(metric, beside_paper=metric in in_paper)

    rows, judge = [], metrics[-1]
    for line in study.lines:
        best, like_best = {metric: line.best(metric) for metric in metrics}, line.like_best(judge)
        for point in line.points:
            value = point.params[study.setting]
            cells = [setting_cell(line.others.get(name)) for name in others] + [setting_cell(value)]
            for metric in metrics:
                cells += metric_cells(point, metric, study.paper_value(point, metric), beside_paper=metric in in_paper)
            rank = "best" if point is best[judge] else "≈ best" if point in like_best else ""
            rank = "failed" if point.failed else rank
            cells += [len(point.runs), ", ".join(filter(None, ["base" if study.is_base(value) else "", rank]))]
            leads = frozenset(places[m] for m in metrics if best[m] is point)
            rows.append(Row(cells, {0: point.first.id}, leads, conditions=conditions_of([point.first])))

    ranks = f" Best: by {judge.short}." if any(line.best(judge) for line in study.lines) else ""
    ranks += f" ≈ best: {_LIKE_BEST}." if any(len(line.like_best(judge)) > 1 for line in study.lines) else ""
    return _table(study, metrics, [*columns, repeats_column(study.points), Column("Note")], rows, ranks=ranks)


def _in_columns(study: Sensitivity, metrics: Sequence[Metric]) -> Table:
    """As the paper's Tables 3 and 4."""
    headings = (describe({study.setting: v}) + (" (base)" if study.is_base(v) else "") for v in study.values)
    columns = [Column("With" if any(line.others for line in study.lines) else "Method")]
    columns += (metric_column(metric, heading) for heading in headings for metric in metrics)
    uneven = len({len(point.runs) for point in study.points if not point.failed}) > 1
    rows = [row for line in study.lines for row in _rows_of(study, line, metrics, with_seeds=uneven)]
    key = "Bold: the best in its row." if any(row.best for row in rows) else ""
    key += f" Italics: {_LIKE_BEST}." if any(row.like_best for row in rows) else ""
    return _table(study, metrics, columns + [repeats_column(study.points)] * uneven, rows, key=key)


def _rows_of(study: Sensitivity, line: Line, metrics: Sequence[Metric], *, with_seeds: bool) -> Iterator[Row]:
    """The line's own row, then the paper's values and the differences from them."""
    at = {point.params[study.setting]: point for point in line.points}
    slots: list[tuple[Point | None, Metric]] = [(at.get(value), m) for value in study.values for m in metrics]
    ours, theirs, gaps = zip(
        *(metric_cells(point, m, study.paper_value(point, m), beside_paper=True) for point, m in slots),
        strict=True,
    )
    filled = {column: (point, metric) for column, (point, metric) in enumerate(slots, 1) if point}
    best = frozenset(column for column, (point, metric) in filled.items() if point is line.best(metric))
    leaders = {metric: line.like_best(metric) for metric in metrics}
    yield Row(
        [line.name, *ours, *[repeats_cell(line.points)] * with_seeds],
        {column: point.first.id for column, (point, _) in filled.items()},
        best,
        frozenset(column for column, (point, metric) in filled.items() if point in leaders[metric]) - best,
        conditions=conditions_of(point.first for point in line.points),
    )
    if any(value is not None for value in theirs):
        yield Row(["Paper", *theirs, *[None] * with_seeds])
        yield Row(["Diff", *gaps, *[None] * with_seeds], signed=True)


def _table(
    study: Sensitivity,
    metrics: Sequence[Metric],
    columns: Sequence[Column],
    rows: Sequence[Row],
    *,
    ranks: str = "",
    key: str = "",
) -> Table:
    notes, runs = [interval_note(study.points) + ranks], [point.first for point in study.points]
    warnings = warnings_of(runs)
    if {FINAL, AVERAGE} & set(metrics):
        notes += paper.notes_on(study.references.values())
        warnings += paper.departures(study.references.values())
    title = f"{study.sweep.title}: sensitivity to {full_name(study.setting)}"
    return Table(title, columns, rows, notes, what_was_trained(runs), key, warnings)

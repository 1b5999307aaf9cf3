"""Methods side by side, on each split of an image set (the paper's Tables 1 and 2)."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dail_analysis import paper
from dail_analysis.metrics import AVERAGE, FINAL, Metric
from dail_analysis.names import Values, describe
from dail_analysis.runs import (
    COMMON_TO_METHODS,
    METHOD_SETTINGS,
    ORDER,
    Point,
    best_of,
    evaluated_on,
    group,
    image_set_names,
    tell_apart,
    telling_settings,
)
from dail_analysis.sheet import Cell
from dail_analysis.sweeps import Sweep
from dail_analysis.tables import (
    Column,
    Row,
    Table,
    conditions_of,
    difference_column,
    interval_note,
    metric_cells,
    metric_columns,
    repeats_cell,
    repeats_column,
    warnings_of,
)
from dail_core.errors import BadInput
from dail_core.statistics import paired_difference

_MOST_SETTINGS_IN_A_NAME = 3
_OF_THE_COLUMN = ("data.split", ORDER, "evaluate")
_PLACES = {"lower": 0, None: 1, "upper": 2}


@dataclass(frozen=True, eq=False)
class Comparison:
    sweep: Sweep
    source: str
    cells: Mapping[tuple[str, str], Point]
    """By row and task."""

    @cached_property
    def rows(self) -> list[str]:
        """The bounds come first and last."""
        places = {row: _PLACES[point.first.bound] for (row, _), point in self.cells.items()}
        return sorted(places, key=places.__getitem__)

    @cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for _, task in self.cells))

    @property
    def evaluate(self) -> str:
        return evaluated_on(point.first for point in self.cells.values())

    @property
    def title(self) -> str:
        return self.sweep.name if self.sweep.kind == "single" else f"{self.sweep.title} on {self.source}"

    def column(self, task: str) -> dict[str, Point]:
        return {row: self.cells[row, task] for row in self.rows if (row, task) in self.cells}

    def leading(self, task: str, most: int) -> dict[str, Point]:
        """The column's bounds and best rows, in their usual order."""
        column = self.column(task)
        best = set(sorted(column, key=lambda row: (not column[row].first.bound, -column[row].score(AVERAGE)))[:most])
        return {row: point for row, point in column.items() if row in best}

    def baselines(self, task: str) -> dict[str, str]:
        """For each row, the same without the mixture; failing that a search's base, or the first plain row."""
        column = self.column(task)
        methods = [row for row, point in column.items() if not point.first.bound]
        plain = [row for row in methods if not column[row].first.has_mixture]
        fallback = "base" if "base" in column else [*plain, *methods, *column][0]
        twins = {_beneath_the_mixture(column[row]): row for row in reversed(plain)}
        return {
            row: twin if (twin := twins.get(_beneath_the_mixture(point), row)) != row else fallback
            for row, point in column.items()
        }


def comparisons(sweep: Sweep) -> list[Comparison]:
    """One for each image set, if the sweep has named rows, several methods, or no other way to be shown."""
    is_study = sweep.kind in ("grid", "vary") and sweep.swept and not set(sweep.swept) & set(METHOD_SETTINGS)
    if is_study or sweep.kind == "sobol":
        return []
    sets = list(group(sweep.points, lambda point: point.first.origin["images"]).values())
    sources = image_set_names([[point.first for point in points] for points in sets])
    return [Comparison(sweep, source, _cells(sweep, points)) for source, points in zip(sources, sets, strict=True)]


def comparison_table(comparison: Comparison, metrics: Sequence[Metric] = ()) -> Table:
    metrics = metrics or ((AVERAGE,) if comparison.sweep.name == "table1" else (FINAL, AVERAGE))
    look_up = paper.in_table2 if comparison.sweep.name == "table2" else paper.in_table1
    references = {point: look_up(point.first) for point in comparison.cells.values()}
    theirs = {point: reference.values for point, reference in references.items() if reference}

    columns = [Column("Method")]
    cells: dict[str, list[Cell]] = {row: [row] for row in comparison.rows}
    runs: dict[str, dict[int, str]] = {row: {} for row in comparison.rows}
    best: dict[str, set[int]] = {row: set() for row in comparison.rows}
    for task in comparison.tasks:
        points = comparison.column(task)
        for metric in metrics:
            values = {row: theirs.get(point, {}).get(metric.name) for row, point in points.items()}
            in_paper = any(value is not None for value in values.values())
            winner = best_of(points.values(), metric) if len(points) > 1 else None
            for row in comparison.rows:
                best[row] |= {len(columns)} if winner and points.get(row) is winner else set()
                cells[row] += metric_cells(points.get(row), metric, values.get(row), beside_paper=in_paper)
                runs[row] |= {len(columns): points[row].first.id} if row in points else {}
            columns += metric_columns(metric, task, beside_paper=in_paper)

    rows = []
    for row in comparison.rows:
        own = [comparison.cells[row, task] for task in comparison.tasks if (row, task) in comparison.cells]
        conditions = conditions_of(point.first for point in own)
        rows.append(Row([*cells[row], repeats_cell(own)], runs[row], frozenset(best[row]), conditions=conditions))
    everything = comparison.cells.values()
    notes, warnings = [interval_note(everything)], warnings_of(point.first for point in everything)
    if {FINAL, AVERAGE} & set(metrics):
        notes += paper.notes_on(references.values())
        warnings += paper.departures(references.values())
    return Table(comparison.title, [*columns, repeats_column(everything)], rows, notes, warnings=warnings)


def difference_table(comparison: Comparison, reference: str | None = None, metrics: Sequence[Metric] = ()) -> Table:
    """Each row minus the `reference` row, or minus its own baseline, paired by seed and order."""
    if reference is not None and reference not in comparison.rows:
        raise BadInput(f"reference = {reference!r}: choose from {'; '.join(comparison.rows)}.")
    rows, metrics = [], metrics or (FINAL, AVERAGE)
    for task in comparison.tasks:
        points, baselines = comparison.column(task), comparison.baselines(task)
        for row, point in points.items():
            if (other := reference or baselines[row]) != row and other in points:
                gaps = [paired_difference(point.by_repeat(m), points[other].by_repeat(m)) for m in metrics]
                judge = gaps[-1]
                if point.failed or points[other].failed:
                    verdict = "runs failed" if point.failed else "its reference's runs failed"
                elif judge is None or judge.differs_from_zero is None:
                    verdict = "too few seeds"
                else:
                    verdict = ("higher" if judge.mean > 0 else "lower") if judge.differs_from_zero else "cannot tell"
                cells: list[Cell] = [task, row, other, *gaps, judge.runs if judge else 0, verdict]
                rows.append(
                    Row(cells, {1: point.first.id}, conditions=conditions_of([point.first, points[other].first]))
                )
    columns = [Column("Split"), Column("Method"), Column("Minus")]
    columns += [*(difference_column(metric, metric.short) for metric in metrics), Column("Pairs"), Column("Verdict")]
    note = "Mean ± 95% interval of the differences between runs with the same seed and order."
    notes = [f"{note} Verdict: on {metrics[-1].short}."]
    warnings = warnings_of(point.first for point in comparison.cells.values())
    title = f"{comparison.title}: paired differences{f' from {reference}' if reference else ''}"
    return Table(title, columns, rows, notes, warnings=warnings)


def _beneath_the_mixture(point: Point) -> Hashable:
    shared = ("method.name", *COMMON_TO_METHODS)
    return frozenset(item for item in point.first.settings.items() if item[0].startswith(shared))


def _cells(sweep: Sweep, points: Sequence[Point]) -> dict[tuple[str, str], Point]:
    # A grid holds one run under several values of a setting that has no effect on it.
    points = list({(point.label, point.first.identity): point for point in points}.values())
    tasks, names = task_names(points), row_names(sweep, points)
    places = [(name, tasks[point.first.task]) for name, point in zip(names, points, strict=True)]
    marks = tell_apart(places, [{**point.first.origin, **point.first.settings} for point in points])
    return {(_with(name, mark), task): point for (name, task), mark, point in zip(places, marks, points, strict=True)}


def task_names(points: Sequence[Point]) -> dict[Hashable, str]:
    runs = list({point.first.task: point.first for point in points}.values())
    splits = [run.split for run in runs]
    facts = [
        {
            "evaluate": run.evaluate,
            "data.holdout_by": run.holdout_by,
            "sessions": run.row["sessions_planned"],
            "session order": run.origin["session order"],
            "continues": run.row["continues"],
            "untested pairs": run.row["absent_pairs"] or 0,
        }
        for run in runs
    ]
    marks = tell_apart(splits, facts)
    orders = {run.settings.get(ORDER) for run in runs}
    for run, mark in zip(runs, marks, strict=True):
        # An order is named by its seed, unless something else has changed it.
        if "session order" in mark and len(orders) > 1 and ORDER in run.settings:
            alike = [it for it in runs if (it.split, it.settings.get(ORDER)) == (run.split, run.settings[ORDER])]
            mark[ORDER] = run.settings[ORDER]
            if len(alike) == 1:
                del mark["session order"]
        mark |= {"untested pairs": absent} if (absent := run.row["absent_pairs"]) else {}
    return {run.task: _with(split, mark) for run, split, mark in zip(runs, splits, marks, strict=True)}


def row_names(sweep: Sweep, points: Sequence[Point]) -> list[str]:
    """A point's label, or its method with the settings that tell it from the other points.

    Under [vary], and among single runs that differ in much, only what departs from the usual value is named.
    """
    telling = telling_settings([point.first for point in points])
    named = [
        {
            setting: point.first.settings[setting]
            for setting in telling[point.first.method]
            if setting in point.params and setting in point.first.settings and setting not in _OF_THE_COLUMN
        }
        for point in points
    ]
    usual = sweep.base if sweep.kind == "vary" else {}
    if sweep.kind == "single" and max(map(len, named)) > _MOST_SETTINGS_IN_A_NAME:
        usual = dict(reversed([item for item, _ in Counter(i for own in named for i in own.items()).most_common()]))
    return [
        (point.label or _with(point.first.method, {name: v for name, v in own.items() if usual.get(name) != v}))
        + (f" ({bound} bound)" if (bound := point.first.bound) else "")
        for point, own in zip(points, named, strict=True)
    ]


def _with(name: str, details: Values) -> str:
    return f"{name} ({describe(details)})" if details else name

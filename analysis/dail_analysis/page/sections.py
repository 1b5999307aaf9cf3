"""A sweep's part of the page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from dail_analysis.comparison import Comparison, comparison_table, comparisons, difference_table
from dail_analysis.figures import search as of_search
from dail_analysis.figures import sweep as of_sweep
from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FORGETTING, Metric
from dail_analysis.names import describe, full_name, short_name
from dail_analysis.page.panels import Panel, View, single
from dail_analysis.runs import measured
from dail_analysis.search import FEWEST_FOR_IMPORTANCE, Search, trial_table
from dail_analysis.sensitivity import Sensitivity, sensitivities
from dail_analysis.sensitivity_tables import MOST_VALUES_ACROSS, sensitivity_table
from dail_analysis.summary import Statement, summarise
from dail_analysis.sweeps import Sweep

MOST_CHOICES = 12
_BOTH = "Final and Avg"


@dataclass(frozen=True)
class Section:
    title: str
    panels: Sequence[Panel]
    note: str = ""


@dataclass(frozen=True)
class Chapter:
    sweep: Sweep
    statements: Sequence[Statement]
    sections: Sequence[Section]


def chapter(sweep: Sweep) -> Chapter:
    studies, search = sensitivities(sweep), Search(sweep) if sweep.kind == "search" else None
    sections = [
        *([_search(search)] if search and search.finished else []),
        *map(_comparison, comparisons(sweep)),
        *(_sensitivity(study) for study in studies if not study.compares_methods),
        *(_heat_maps(studies) if sweep.kind == "grid" else []),
    ]
    return Chapter(sweep, summarise(sweep, studies, search), sections)


def _by_metric(metrics: Sequence[Metric], view: Callable[[Metric], View]) -> dict[str, View]:
    return {metric.title: view(metric) for metric in metrics}


def _further(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric not in (FINAL, AVERAGE)]


def _sensitivity(study: Sensitivity) -> Section:
    metrics = measured(study.points)
    figures = _by_metric(metrics, lambda metric: of_sweep.sensitivity_figure(study, metric))
    third = COMPONENTS if COMPONENTS in metrics and study.setting.startswith("mixture.") else FORGETTING
    curves = {line.name: of_sweep.line_by_session(study, line) for line in study.leading[: of_sweep.MOST_LINES]}
    tables: dict[str, View] = {_BOTH: sensitivity_table(study, layout="paper")}
    if len(study.values) <= MOST_VALUES_ACROSS:
        tables[f"{_BOTH}, a row for each value"] = sensitivity_table(study)
    tables |= _by_metric(_further(metrics), lambda metric: sensitivity_table(study, [metric], "paper"))
    panels = [Panel("", figures, metric.title) for metric in (FINAL, AVERAGE, third) if metric in metrics]
    panels += Panel("Accuracy by session", curves), Panel("", tables, wide=True)
    seeds = any(len(point.runs) > 1 for point in study.points)
    note = (
        "Means over seeds with 95% intervals; small dots are single seeds." if seeds else "One seed, so no intervals."
    )
    if len(study.lines) > of_sweep.MOST_LINES:
        note += f" The plots show the base and the best: {of_sweep.MOST_LINES} of {len(study.lines)} lines."
    return Section(f"Sensitivity to {full_name(study.setting)}", panels, note)


def _heat_maps(studies: Sequence[Sensitivity]) -> Iterator[Section]:
    for study, other in list(combinations(studies, 2))[:MOST_CHOICES]:
        maps = {m.title: of_sweep.heat_map(study, other.setting, m) for m in measured(study.points)}
        held = dict(of_sweep.heat_map_lines(study, other.setting)[0].others)
        held.pop(other.setting, None)
        yield Section(
            f"{short_name(study.setting)} × {short_name(other.setting)}",
            [Panel("", maps, metric.title) for metric in (FINAL, AVERAGE)],
            f"Means over seeds{f', at the best point: {describe(held)}' if held else ''}.",
        )


def _comparison(comparison: Comparison) -> Section:
    metrics = measured(list(comparison.cells.values()))
    tables = {"Accuracy": comparison_table(comparison)} | _by_metric(
        metrics, lambda m: comparison_table(comparison, [m])
    )
    panels = [Panel("", tables, wide=True)]
    for task in comparison.tasks[:MOST_CHOICES]:
        shown, total = comparison.leading(task, of_sweep.MOST_ROWS), len(comparison.column(task))
        figures = {m.title: of_sweep.comparison_figure(comparison, task, m) for m in measured(list(shown.values()))}
        note = f"The best {len(shown)} of {total} rows." if len(shown) < total else ""
        panels.append(Panel(task, figures, AVERAGE.title, note=note))
        panels.append(single(f"{task}: accuracy by session", of_sweep.accuracy_by_session(shown), note=note))
    if (default := difference_table(comparison)).rows:
        others = {f"from {row}": difference_table(comparison, row) for row in comparison.rows[:MOST_CHOICES]}
        panels.append(Panel("Paired differences", {"from each row's baseline": default} | others, wide=True))
    title = "Retrained on all data" if comparison.sweep.kind == "search" else f"Comparison on {comparison.source}"
    return Section(title, panels)


def _search(search: Search) -> Section:
    settings = list(search.importance) or list(search.sweep.swept)
    too_few = {"message": f"Importance needs {FEWEST_FOR_IMPORTANCE} finished trials whose results differ."}
    contours = {
        f"{short_name(x)} × {short_name(y)}": of_search.contour(search, x, y)
        for x, y in list(combinations(settings, 2))[: 2 * MOST_CHOICES]
    }
    fronts = {title: of_search.pareto_front(search, n) for n, title in enumerate(search.objectives) if n}
    panels = [
        single("History", of_search.history(search)),
        single("Importance", of_search.importance(search) if search.importance else too_few),
        Panel("Slice", {full_name(setting): of_search.slice_of(search, setting) for setting in settings}),
        Panel("Contour", contours),
        Panel("Pareto front", fronts),
        single("Pruning", of_search.pruning_curves(search)),
        single(
            "Parallel coordinates",
            of_search.parallel_coordinates(search),
            wide=True,
            note="Lighter is better. Drag a box over an axis to narrow the table below; double-click to clear it.",
        ),
        single("Trials", trial_table(search), wide=True),
    ]
    return Section("Search", panels, "On validation images. Only the pruning curves show unfinished trials.")

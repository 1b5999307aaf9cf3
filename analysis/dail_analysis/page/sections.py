"""A sweep's part of the page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from dail_analysis import trial_tables
from dail_analysis.analysis import Analysis
from dail_analysis.comparison import Comparison, comparison_table, comparisons, difference_table, row_names, task_names
from dail_analysis.figures import search as of_search
from dail_analysis.figures import sweep as of_sweep
from dail_analysis.importance import FEWEST_RESULTS
from dail_analysis.metrics import AVERAGE, COMPONENTS, FINAL, FLOPS, FORGETTING, Metric
from dail_analysis.names import describe, full_name, short_name
from dail_analysis.page.panels import Panel, View, single
from dail_analysis.runs import group, measured
from dail_analysis.search import Search
from dail_analysis.sensitivity import Sensitivity, sensitivities
from dail_analysis.sensitivity_tables import MOST_VALUES_ACROSS, sensitivity_table
from dail_analysis.summary import Statement, summarise
from dail_analysis.sweeps import Sweep

MOST_CHOICES = 12
_ROWS_OF_DIFFERENCES = 300
"""For each metric, over all the references that the menu offers."""
_TELLING_RATIO_OF_COSTS = 1.05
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


def chapter(analysis: Analysis, sweep: Sweep) -> Chapter:
    studies, search = sensitivities(sweep), analysis.search_of(sweep)
    sections = [
        *([_search(search)] if search and search.trials else []),
        *map(_comparison, comparisons(sweep)),
        *(_sensitivity(study) for study in studies if not study.compares_methods),
        *(_heat_maps(studies) if sweep.kind == "grid" else []),
        *_cost(sweep),
    ]
    if sweep.kind == "tuned" and (winners := trial_tables.winners_table(sweep, analysis.sweeps)).rows:
        sections.append(Section("What the searches chose", [single("", winners, wide=True)]))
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
    note = "Means over seeds with 95% intervals; faint dots are single runs." if seeds else "One seed, so no intervals."
    if len(study.lines) > of_sweep.MOST_LINES:
        note += f" The plots show the base and the best: {of_sweep.MOST_LINES} of {len(study.lines)} lines."
    return Section(f"Sensitivity to {full_name(study.setting)}", panels, note)


def _heat_maps(studies: Sequence[Sensitivity]) -> Iterator[Section]:
    for study, other in list(combinations(studies, 2))[:MOST_CHOICES]:
        maps = {m.title: of_sweep.heat_map(study, other.setting, m) for m in measured(study.points)}
        if not maps:
            continue
        held = dict(of_sweep.heat_map_lines(study, other.setting)[0].others)
        held.pop(other.setting, None)
        yield Section(
            f"{short_name(study.setting)} × {short_name(other.setting)}",
            [Panel("", maps, metric.title) for metric in (FINAL, AVERAGE)],
            f"Means over seeds{f', at the best point: {describe(held)}' if held else ''}.",
        )


def _cost(sweep: Sweep) -> Iterator[Section]:
    """Where the points' costs are known and differ."""
    counted = [point for point in sweep.results if not point.failed and point.estimate(FLOPS) and point.score(FLOPS)]
    names, panels = task_names(counted), []
    for task, points in list(group(counted, lambda point: point.first.task).items())[:MOST_CHOICES]:
        costs = [abs(point.score(FLOPS)) for point in points]
        if max(costs) >= _TELLING_RATIO_OF_COSTS * min(costs):
            views = {m.title: of_sweep.against_cost(points, row_names(sweep, points), m) for m in (AVERAGE, FINAL)}
            panels.append(Panel(f"{points[0].first.source} {names[task]}", views))
    if panels:
        yield Section("Accuracy against arithmetic", panels, "What each run would cost in an empty store.")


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
    if difference_table(comparison).rows:
        references = [None, *comparison.rows[: min(MOST_CHOICES, _ROWS_OF_DIFFERENCES // len(comparison.cells))]]
        choices = {_BOTH: [FINAL, AVERAGE]} | {metric.title: [metric] for metric in _further(metrics)}
        gaps = {
            (name, f"from {row}" if row else "from each row's baseline"): difference_table(comparison, row, chosen)
            for name, chosen in choices.items()
            for row in references
        }
        panels.append(Panel("Paired differences", gaps, wide=True))
    title = "Retrained on all data" if comparison.sweep.kind == "search" else f"Comparison on {comparison.source}"
    return Section(title, panels)


def _search(search: Search) -> Section:
    trials = single("Trials", trial_tables.every_trial_table(search), wide=True)
    title = "Search" if search.sweep.kind == "search" else "Sobol' design"
    if not search.ended:
        return Section(title, [trials])
    settings = list(dict.fromkeys([*(it.setting for it in search.importance.effects), *search.sweep.swept]))
    weights: dict[str, View] = {"": {"message": f"That takes at least {FEWEST_RESULTS} trials."}}
    if search.importance.effects:
        weights = {"as a figure": of_search.importance(search), "as a table": trial_tables.importance_table(search)}
    contours = {
        f"{short_name(x)} × {short_name(y)}": of_search.contour(search, x, y)
        for x, y in list(combinations(settings, 2))[: 2 * MOST_CHOICES]
    }
    panels = [
        Panel("Importance", weights, note="With 95% intervals. A faint bar may be zero." * (len(weights) > 1)),
        Panel("Slice", {full_name(setting): of_search.slice_of(search, setting) for setting in settings}),
        Panel("Contour", contours),
    ]
    if indices := search.indices:
        shares: dict[str, View] = {"as a figure": of_search.sobol(indices)}
        shares["as a table"] = trial_tables.sobol_table(search, indices)
        panels.insert(1, Panel("Sobol' indices", shares, note=trial_tables.surrogate_note(search, indices)))
    if search.sweep.kind == "search":
        fronts = {title: of_search.pareto_front(search, n) for n, title in enumerate(search.objectives) if n}
        panels += single("History", of_search.history(search)), Panel("Pareto front", fronts)
        panels.append(single("Pruning", of_search.pruning_curves(search)))
    how = "Lighter is better. Drag along an axis to narrow the trials, here and in the table below."
    panels += single("Parallel coordinates", of_search.parallel_coordinates(search), wide=True, note=how), trials
    note = f"On {search.evaluate} images."
    if search.common_sessions < search.sessions:
        note += f" Settings are compared over the first {search.common_sessions} sessions, which every trial reached."
    return Section(title, panels, note)

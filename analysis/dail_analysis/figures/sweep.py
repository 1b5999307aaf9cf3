"""Figures of points: sensitivity, heat maps, comparisons and accuracy by session and against cost."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from dail_analysis.comparison import Comparison
from dail_analysis.figures import style
from dail_analysis.figures.style import INK, MUTED, PAPER, Spec, axis, dots, figure, plain
from dail_analysis.metrics import AVERAGE, FLOPS, Metric
from dail_analysis.names import count, describe, full_name, in_order, is_number, short_name
from dail_analysis.runs import Point, best_of, evaluated_on
from dail_analysis.sensitivity import Line, Sensitivity
from dail_analysis.sheet import cell_text
from dail_analysis.tables import point_cell
from dail_core.statistics import Estimate, estimate, unbeaten

MOST_LINES = 6
MOST_ROWS = 16
_MOST_CURVES = 12
_WHITE_EDGE = {"color": PAPER, "width": 1}


def sensitivity_figure(study: Sensitivity, metric: Metric) -> Spec:
    """Means with their intervals, single seeds, the base value, the paper's values, and what is as good as the best."""
    x = style.value_axis(full_name(study.setting), study.values)
    lines = [line for line in study.lines if line in study.leading[:MOST_LINES]]
    traces: list[Spec] = []
    for line, stroke in zip(lines, style.strokes([line.points[0].first for line in lines]), strict=True):
        points = [point for point in line.points if point.estimate(metric) or point.failed]
        places = [style.place(x, point.params[study.setting]) for point in points]
        names = [describe({**line.others, study.setting: point.params[study.setting]}) for point in points]
        seeds, means = _estimates(points, places, names, metric, stroke, "y")
        series = {"name": plain(line.name), "legendgroup": plain(line.name)}
        if study.setting == "method.name":
            means["marker"] = means["marker"] | {"color": [style.method_colour(point.first) for point in points]}
            stroke = {"line": {"color": MUTED, "width": 0}}
        traces += [
            seeds | series,
            means | series | {"line": stroke["line"], "mode": "lines+markers", "showlegend": True},
        ]

    def mark(name: str, heights: Mapping[Point, float], marker: Spec) -> None:
        if heights:
            places = [style.place(x, point.params[study.setting]) for point in heights]
            runs = [point.first.id for point in heights]
            hover = [f"{name}: {height:.2f}" for height in heights.values()]
            # The marks around a mean leave the pointer to it.
            options = {"name": name, "showlegend": True, "hoverinfo": "text" if name == "paper" else "skip"}
            traces.append(dots(places, list(heights.values()), hover, runs, marker, **options))

    best = [line.best(metric) for line in lines]
    leaders = {it: found.mean for line in lines for it in line.like_best(metric) if (found := it.estimate(metric))}
    ring = {"symbol": "circle-open", "size": 17, "color": MUTED, "line": {"width": 1}}
    star = {"symbol": "star-open", "size": 22, "color": INK, "line": {"width": 1}}
    mark("best", {point: mean for point, mean in leaders.items() if point in best}, star)
    mark("≈ best", {point: mean for point, mean in leaders.items() if point not in best}, ring)
    theirs = {point: value for point in study.points if (value := study.paper_value(point, metric)) is not None}
    mark("paper", theirs, {"symbol": "cross-thin-open", "size": 10, "color": INK})
    shown = [point for line in lines for point in line.points]
    failed = [point for point in shown if point.failed]
    traces += style.on_the_floor(
        [style.place(x, point.params[study.setting]) for point in failed],
        [_hover(point, describe(point.params), metric) for point in failed],
        [point.failed[0].id for point in failed],
    )
    shapes = [style.rule("x", style.place(x, value), "base value") for value in _base_on_axis(study)]
    if len(lines) == 1 and x["type"] != "category":
        shapes += _plateau(lines[0], study.setting, metric)
    y = axis(metric.axis(study.evaluate), **_near(shown, metric, list(theirs.values())))
    return figure(traces, x, y, shapes=shapes, showlegend=True)


def heat_map(study: Sensitivity, across: str, metric: Metric) -> Spec:
    """Two settings of a grid. Any further ones stay as they are at the best point."""
    lines = heat_map_lines(study, across)
    cells = {(point.params[across], point.params[study.setting]): point for line in lines for point in line.points}
    rows = in_order(row for row, _ in cells)
    grid = [[cells.get((row, value)) for value in study.values] for row in rows]
    found = [[point.estimate(metric) if point and not point.failed else None for point in row] for row in grid]
    trace = {
        "type": "heatmap",
        "x": list(map(plain, study.values)),
        "y": list(map(plain, rows)),
        "z": [[round(cell.mean, 4) if cell else None for cell in row] for row in found],
        "texttemplate": f"%{{z:.{metric.digits}f}}" if len(study.values) <= 12 else "",
        "hovertext": [
            [_hover(point, describe(point.params), metric) if point else "no result" for point in row] for row in grid
        ],
        # Were empty cells to have no hover, a click on one would go to the cell that the pointer came from.
        "hoverinfo": "text",
        "customdata": [[(point.failed or point.runs)[0].id if point else None for point in row] for row in grid],
        "colorscale": style.SCALE,
        "reversescale": metric.better < 0,
        "colorbar": style.colour_bar(metric.axis(study.evaluate)),
        "xgap": 2,
        "ygap": 2,
    }
    places = {point: (x, y) for y, row in enumerate(grid) for x, point in enumerate(row) if point}
    look = {"showarrow": False, "font": {"color": style.TROUBLE, "size": 11}}
    crosses = [
        {"x": x, "y": y, "text": f"{len(it.failed)} of {len(it.failed) + len(it.runs)}<br>failed", **look}
        for it, (x, y) in places.items()
        if it.failed
    ]
    frames = []
    if len({point.first.task for point in places}) == 1 and (best := best_of(places, metric)):
        (x, y), look = places[best], {"line": {"color": INK, "width": 2.5}, "name": "best", "showlegend": True}
        frames.append({"type": "rect", "x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5, **look})
    x_axis = style.category_axis(short_name(study.setting), study.values, showline=False)
    y_axis = style.category_axis(short_name(across), rows, showgrid=False)
    return figure([trace], x_axis, y_axis, annotations=crosses, shapes=frames, showlegend=True)


def heat_map_lines(study: Sensitivity, across: str) -> list[Line]:
    def rest(line: Line) -> Spec:
        return {name: value for name, value in line.others.items() if name != across}

    best = max(study.lines, key=lambda line: max(it.score(AVERAGE) if it.can_win else -1 for it in line.points))
    return [line for line in study.lines if rest(line) == rest(best)]


def comparison_figure(comparison: Comparison, task: str, metric: Metric) -> Spec:
    points = {name: it for name, it in comparison.leading(task, MOST_ROWS).items() if it.estimate(metric) or it.failed}
    bounds = {name: found.mean for name, it in points.items() if it.first.bound and (found := it.estimate(metric))}
    labels = [_with_failures(name, point) for name, point in points.items()]
    traces: list[Spec] = []
    for label, point, stroke in zip(labels, points.values(), _strokes(points), strict=True):
        traces += _estimates([point], [plain(label)], [label], metric, stroke, "x")
    x = axis(metric.axis(comparison.evaluate), showgrid=True, **_near(list(points.values()), metric))
    y = style.category_axis("", labels, range=[len(points) - 0.5, -0.5])
    shapes = [style.rule("x", mean, name) | {"showlegend": False} for name, mean in bounds.items()]
    return figure(traces, x, y, shapes=shapes, height=max(320, 60 + 26 * len(points)))


def accuracy_by_session(points: Mapping[str, Point]) -> Spec:
    """The paper's Fig. 2: each named point's mean over seeds, with its interval."""
    traces = []
    singles: list[float] = []
    estimates: list[Estimate] = []
    for (name, point), stroke in zip(points.items(), _strokes(points), strict=True):
        curves = {run.repeat: [session["accuracy"] for session in run.sessions] for run in point.runs if run.sessions}
        by_session = (dict(zip(curves, values, strict=True)) for values in zip(*curves.values(), strict=False))
        found, label = list(filter(None, map(estimate, by_session))), plain(_with_failures(name, point))
        singles += (value for curve in curves.values() for value in curve)
        estimates += found
        hover = [f"{label}<br>session {n}: {cell_text(cell)}" for n, cell in enumerate(found, 1)]
        means, runs = [round(cell.mean, 4) for cell in found], [point.first.id] * len(found)
        bars = style.error_bars([cell.interval for cell in found], stroke["line"]["color"])
        # A point without a curve still has its entry in the legend.
        trace = dots(list(range(1, len(found) + 1)) or [1], means or [None], hover, runs, {}, name=label, error_y=bars)
        traces.append(trace | stroke | {"mode": "lines+markers", "showlegend": True})
    shown = [point.first for point in points.values()]
    x = style.session_axis(max(len(run.sessions) for run in shown))
    y = axis(f"Accuracy ({evaluated_on(shown)}, %)", **style.near(singles, _ends(estimates), "%"))
    return figure(traces, x, y, showlegend=True)


def against_cost(points: Sequence[Point], names: Sequence[str], metric: Metric = AVERAGE, cost: Metric = FLOPS) -> Spec:
    """A series for each method, and a line through the points that no cheaper one beats."""
    known = [
        (spent.mean, name, point)
        for name, point in zip(names, points, strict=True)
        if not point.failed and point.estimate(metric) and (spent := point.estimate(cost)) and spent.mean > 0
    ]
    methods = {point.first.method: point for _, _, point in known}
    traces = []
    for method, stroke in zip(methods, _strokes(methods), strict=True):
        spent_by, labels, own = zip(*(it for it in known if it[2].first.method == method), strict=True)
        means = _estimates(own, spent_by, labels, metric, stroke, "y")[1]
        traces.append(means | {"name": plain(method), "showlegend": True})
    scores = [(point.score(metric), spent_by) for spent_by, _, point in known if point.can_win]
    front = [scores[place] for place in reversed(unbeaten(scores))]
    line: Spec = {"mode": "lines", "line": {"color": MUTED, "width": 1, "shape": "hv"}, "name": "best for its cost"}
    steps: Spec = {"type": "scatter", "x": [it[1] for it in front], "y": [it[0] for it in front], "hoverinfo": "skip"}
    costs = [it[0] for it in known]
    x = style.number_axis(cost.axis(""), costs, log=max(costs) > 10 * min(costs))
    y = axis(metric.axis(evaluated_on(point.first for point in points)), **_near(points, metric))
    return figure([steps | line, *traces], x, y, showlegend=True)


def line_by_session(study: Sensitivity, line: Line) -> Spec:
    """A curve for each of the line's values, or for evenly spaced ones among many."""
    points = line.points[:: 1 + (len(line.points) - 1) // _MOST_CURVES]
    return accuracy_by_session({describe({study.setting: point.params[study.setting]}): point for point in points})


def _estimates(
    points: Sequence[Point], places: Sequence[object], names: Sequence[str], metric: Metric, stroke: Spec, along: str
) -> tuple[Spec, Spec]:
    """Single seeds and means, with the metric `along` the x or the y axis."""
    colour = stroke["line"]["color"]
    singles = [
        (place, round(value, 4), f"{plain(name)}<br>{run.repeat_name}: {value:.{metric.digits}f}", run.id)
        for point, place, name in zip(points, places, names, strict=True)
        for run in point.runs
        if (len(point.runs) > 1 or point.failed) and (value := run.value(metric)) is not None
    ]
    at, values, hover, runs = ([single[part] for single in singles] for part in range(4))
    # Of two markers under the pointer Plotly takes the smaller, so a seed's is no smaller than the mean's.
    seeds = dots(at, values, hover, runs, {"color": colour, "size": 8, "opacity": 0.4, "line": _WHITE_EDGE})
    # The line breaks at a point that failed.
    found = [None if point.failed else point.estimate(metric) for point in points]
    hover = [_hover(point, name, metric) for point, name in zip(points, names, strict=True)]
    heights = [cell and round(cell.mean, 4) for cell in found]
    means = dots(list(places), heights, hover, [point.first.id for point in points], stroke["marker"])
    means[f"error_{along}"] = style.error_bars([cell.interval if cell else None for cell in found], colour)
    if along == "x":
        for trace in (seeds, means):
            trace["x"], trace["y"] = trace["y"], trace["x"]
    return seeds, means


def _hover(point: Point, name: str, metric: Metric) -> str:
    repeats = "" if point.failed else f" (mean of {count(len(point.runs), 'run')})"
    return f"{plain(name)}<br>{cell_text(point_cell(point, metric), metric.digits)}{repeats}"


def _with_failures(name: str, point: Point) -> str:
    return f"{name}: {point_cell(point, AVERAGE)}" if point.failed else name


def _strokes(points: Mapping[str, Point]) -> list[Spec]:
    return style.strokes([point.first for point in points.values()])


def _near(points: Sequence[Point], metric: Metric, others: Sequence[float] = ()) -> Spec:
    values = [value for point in points for value in point.by_repeat(metric).values()]
    estimates = [found for point in points if not point.failed and (found := point.estimate(metric))]
    return style.near([*values, *others], _ends(estimates), metric.unit)


def _ends(estimates: Sequence[Estimate]) -> list[float]:
    return [it.mean + side * it.interval for it in estimates if it.interval for side in (-1, 1)]


def _plateau(line: Line, setting: str, metric: Metric) -> list[Spec]:
    """A band over the unbroken range of values around the best that cannot be told from it, if there is one."""
    best, leaders = line.best(metric), line.like_best(metric)
    stretches = (list(points) for _, points in groupby(line.points, leaders.__contains__))
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    band |= {"fillcolor": "rgba(102,113,128,0.1)", "name": "range ≈ best", "showlegend": True}
    return [
        band | {"x0": points[0].params[setting], "x1": points[-1].params[setting]}
        for points in stretches
        if best in points and len(points) > 1
    ]


def _base_on_axis(study: Sensitivity) -> list[object]:
    """The base value, if it is among the swept values or lies between them."""
    base, values = study.sweep.base.get(study.setting), study.values
    between = all(map(is_number, [base, *values])) and values[0] < base < values[-1]
    return [base] if between else list(filter(study.is_base, values))

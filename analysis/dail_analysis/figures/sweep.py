"""Figures of points: sensitivity, heat maps, comparisons and accuracy by session."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from dail_analysis.comparison import Comparison
from dail_analysis.figures import style
from dail_analysis.figures.style import INK, MUTED, Spec, axis, dots, figure, plain
from dail_analysis.metrics import AVERAGE, Metric
from dail_analysis.names import count, describe, full_name, in_order, is_number, short_name
from dail_analysis.runs import Point, evaluated_on
from dail_analysis.sensitivity import Line, Sensitivity
from dail_analysis.statistics import estimate
from dail_analysis.tables import cell_text

MOST_LINES = 6
MOST_ROWS = 16
_MOST_CURVES = 12
_WHITE_EDGE = {"color": "white", "width": 1}


def sensitivity_figure(study: Sensitivity, metric: Metric) -> Spec:
    """Means with their intervals, single seeds, the base value, the paper's values, and what is as good as the best."""
    x = style.value_axis(full_name(study.setting), study.values)
    lines = [line for line in study.lines if line in study.leading[:MOST_LINES]]
    traces: list[Spec] = []
    for line, stroke in zip(lines, style.strokes([line.points[0].first for line in lines]), strict=True):
        points = [point for point in line.points if point.estimate(metric)]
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
            traces.append(dots(places, list(heights.values()), hover, runs, marker, name=name, showlegend=True))

    leaders = [point for line in lines for point in line.like_best(metric)]
    mark(
        "best, or ≈ best" if len(leaders) > len(lines) else "best",
        {point: found.mean for point in leaders if (found := point.estimate(metric))},
        {"symbol": "circle-open", "size": 17, "color": MUTED, "line": {"width": 1}},
    )
    theirs = {point: value for point in study.points if (value := study.paper_value(point, metric)) is not None}
    mark("paper", theirs, {"symbol": "x", "size": 9, "color": INK})
    shapes = [_base_line(style.place(x, value)) for value in _base_on_axis(study)]
    if len(lines) == 1 and x["type"] != "category":
        shapes += _plateau(lines[0], study.setting, metric)
    return figure(traces, x, axis(metric.axis(study.evaluate)), shapes=shapes, showlegend=True)


def heat_map(study: Sensitivity, across: str, metric: Metric) -> Spec:
    """Two settings of a grid. Any further ones stay as they are at the best point."""
    lines = heat_map_lines(study, across)
    cells = {(point.params[across], point.params[study.setting]): point for line in lines for point in line.points}
    rows = in_order(row for row, _ in cells)
    grid = [[cells.get((row, value)) for value in study.values] for row in rows]
    found = [[point.estimate(metric) if point else None for point in row] for row in grid]
    trace = {
        "type": "heatmap",
        "x": list(map(plain, study.values)),
        "y": list(map(plain, rows)),
        "z": [[round(cell.mean, 4) if cell else None for cell in row] for row in found],
        "texttemplate": f"%{{z:.{metric.digits}f}}" if len(study.values) <= 12 else "",
        "hovertext": [
            [_hover(point, describe(point.params), metric) if point else "" for point in row] for row in grid
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
        "customdata": [[point.first.id if point else None for point in row] for row in grid],
        "colorscale": style.SCALE,
        "colorbar": style.colour_bar(metric.axis(study.evaluate)),
        "xgap": 2,
        "ygap": 2,
    }
    x = style.category_axis(short_name(study.setting), study.values, showline=False)
    return figure([trace], x, style.category_axis(short_name(across), rows, showgrid=False))


def heat_map_lines(study: Sensitivity, across: str) -> list[Line]:
    def rest(line: Line) -> Spec:
        return {name: value for name, value in line.others.items() if name != across}

    best = max(study.lines, key=lambda line: max(point.score(AVERAGE) for point in line.points))
    return [line for line in study.lines if rest(line) == rest(best)]


def comparison_figure(comparison: Comparison, task: str, metric: Metric) -> Spec:
    points = {name: point for name, point in comparison.leading(task, MOST_ROWS).items() if point.estimate(metric)}
    traces: list[Spec] = []
    for (name, point), stroke in zip(points.items(), style.strokes([p.first for p in points.values()]), strict=True):
        traces += _estimates([point], [plain(name)], [name], metric, stroke, "x")
    x = axis(metric.axis(evaluated_on(point.first for point in points.values())), showgrid=True)
    y = style.category_axis("", points, range=[len(points) - 0.5, -0.5])
    return figure(traces, x, y, height=max(320, 60 + 26 * len(points)))


def accuracy_by_session(points: Mapping[str, Point]) -> Spec:
    """The paper's Fig. 2: each named point's mean over seeds, with its interval."""
    traces = []
    for (name, point), stroke in zip(points.items(), style.strokes([p.first for p in points.values()]), strict=True):
        by_session = zip(*([session["accuracy"] for session in run.sessions] for run in point.runs), strict=True)
        found = list(filter(None, map(estimate, by_session)))
        hover = [f"{plain(name)}<br>session {n}: {cell_text(cell)}" for n, cell in enumerate(found, 1)]
        means, runs = [round(cell.mean, 4) for cell in found], [point.first.id] * len(found)
        bars = style.error_bars([cell.interval for cell in found], stroke["line"]["color"])
        trace = dots(list(range(1, len(found) + 1)), means, hover, runs, {}, name=plain(name), error_y=bars)
        traces.append(trace | stroke | {"mode": "lines+markers", "showlegend": True})
    runs_shown = [point.first for point in points.values()]
    x = style.session_axis(max(len(run.sessions) for run in runs_shown))
    return figure(traces, x, axis(f"Accuracy ({evaluated_on(runs_shown)}, %)"), showlegend=True)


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
        (place, round(value, 4), f"{plain(name)}<br>seed {run.row['seed']}: {value:.{metric.digits}f}", run.id)
        for point, place, name in zip(points, places, names, strict=True)
        for run in point.runs
        if len(point.runs) > 1 and (value := run.value(metric)) is not None
    ]
    at, values, hover, runs = ([single[part] for single in singles] for part in range(4))
    seeds = dots(at, values, hover, runs, {"color": colour, "size": 7, "opacity": 0.55, "line": _WHITE_EDGE})
    found = list(filter(None, (point.estimate(metric) for point in points)))
    hover = [_hover(point, name, metric) for point, name in zip(points, names, strict=True)]
    means = dots(list(places), [round(e.mean, 4) for e in found], hover, [p.first.id for p in points], stroke["marker"])
    means[f"error_{along}"] = style.error_bars([cell.interval for cell in found], colour)
    if along == "x":
        for trace in (seeds, means):
            trace["x"], trace["y"] = trace["y"], trace["x"]
    return seeds, means


def _hover(point: Point, name: str, metric: Metric) -> str:
    return f"{plain(name)}<br>{cell_text(point.estimate(metric), metric.digits)} ({count(len(point.runs), 'seed')})"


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


def _base_line(at: object) -> Spec:
    line = {"color": MUTED, "width": 1, "dash": "dot"}
    shape = {"type": "line", "x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1, "line": line, "layer": "below"}
    return shape | {"name": "base value", "showlegend": True}

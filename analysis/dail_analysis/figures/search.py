"""Figures of a search. All but the pruning curves show finished trials only, and every point opens its run."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dail_analysis.figures import style
from dail_analysis.figures.style import INK, MUTED, Spec, axis, dots, figure, plain
from dail_analysis.names import describe, full_name, in_order, is_number, short_name
from dail_analysis.search import Search
from dail_analysis.sweeps import Trial

_CONTOUR_STEPS = 30
_SHADES = ("#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743")


def history(search: Search) -> Spec:
    numbers, values = [t.number for t in search.finished], [t.values[0] for t in search.finished]
    line = {"color": INK, "width": 1.5, "shape": "hv"}
    best = {"type": "scatter", "mode": "lines", "x": numbers, "y": list(accumulate(values, max)), "line": line}
    trials = _trials(search.finished, numbers, values, name="finished trial", showlegend=True)
    return figure(
        [best | {"name": "best so far", "hoverinfo": "skip"}, trials], axis("Trial"), axis(search.objectives[0])
    )


def importance(search: Search) -> Spec:
    names, shares = list(map(short_name, search.importance)), list(search.importance.values())
    bars = {"type": "bar", "orientation": "h", "x": shares, "y": list(map(plain, names)), "marker": {"color": MUTED}}
    x = axis("PED-ANOVA share (validation)", tickformat=".0%", showgrid=True)
    y = style.category_axis("", names, autorange="reversed", showgrid=False)
    return figure([bars | {"texttemplate": "%{x:.0%}", "textangle": 0, "hoverinfo": "skip"}], x, y)


def slice_of(search: Search, setting: str) -> Spec:
    x = _axis(search, setting)
    places = [style.place(x, trial.params[setting]) for trial in search.finished]
    return figure(
        [_trials(search.finished, places, [t.values[0] for t in search.finished])], x, axis(search.objectives[0])
    )


def contour(search: Search, first: str, second: str) -> Spec:
    """The trials, over a linear interpolation between them, continued to the edges, where both are numbers."""
    x, y = _axis(search, first), _axis(search, second)
    places = [
        [style.place(on, trial.params[name]) for trial in search.finished] for on, name in ((x, first), (y, second))
    ]
    values = [trial.values[0] for trial in search.finished]
    marker = {"color": values, "colorscale": style.SCALE, "colorbar": style.colour_bar(search.objectives[0]), "size": 9}
    marker["line"] = {"color": "white", "width": 1}
    traces = [_trials(search.finished, places[0], places[1]) | {"marker": marker}]
    shares = np.column_stack([_shares(search, first), _shares(search, second)])
    if "category" not in (x["type"], y["type"]) and np.linalg.matrix_rank(shares - shares[0]) == 2:
        from scipy.interpolate import griddata

        steps = np.linspace(0, 1, _CONTOUR_STEPS)
        heights = griddata(shares, np.array(values), (steps[None, :], steps[:, None]))
        spaced = [
            (np.geomspace if on["type"] == "log" else np.linspace)(min(at), max(at), _CONTOUR_STEPS).tolist()
            for on, at in zip((x, y), places, strict=True)
        ]
        surface = {"type": "contour", "x": spaced[0], "y": spaced[1], "z": style.numbers(heights, 2), "opacity": 0.6}
        # The same range as the points, but not a shared colour axis: on that, Plotly never finishes drawing.
        surface |= {"colorscale": style.SCALE, "zmin": min(values), "zmax": max(values), "showscale": False}
        traces.insert(0, surface | {"line": {"width": 0}, "hoverinfo": "skip", "connectgaps": True})
    return figure(traces, x, y | {"showgrid": False})


def parallel_coordinates(search: Search) -> Spec:
    """Drawn as plain lines, so that it needs no WebGL, exports as SVG and can be clicked."""
    settings, trials = search.sweep.swept, search.finished
    values = np.array([trial.values[0] for trial in trials])
    heights = np.column_stack([*(_shares(search, setting) for setting in settings), _scaled(values)])
    traces: list[Spec] = []
    # One trace for each shade keeps a thousand trials quick to draw. The best lie on top.
    for colour, members in zip(_SHADES[::-1], np.array_split(np.argsort(-values), len(_SHADES)), strict=True):
        ends = [trials[member] for member in members for _ in range(len(settings) + 2)]
        x = [*range(len(settings) + 1), None] * len(members)
        y = style.numbers(np.column_stack([heights[members], np.full(len(members), np.nan)]).ravel(), 3)
        hover = [f"trial {trial.number}: {trial.values[0]:.2f}" for trial in ends]
        runs = [trial.run.id if trial.run else None for trial in ends]
        look = {"mode": "lines+markers", "line": {"color": colour, "width": 1.3}, "opacity": 0.8}
        traces.insert(0, dots(x, y, hover, runs, {"color": colour, "size": 4}, **look))
    ticks = [_ticks(search, setting) for setting in settings] + [
        {-0.05: f"{values.min():.1f}", 1.05: f"{values.max():.1f}"}
    ]
    labels = [
        {"x": position, "y": height, "text": plain(text), "showarrow": False, "bgcolor": "rgba(255,255,255,0.8)"}
        for position, marks in enumerate(ticks)
        for height, text in marks.items()
    ]
    names = [*(plain(short_name(setting)) for setting in settings), "Avg (validation)"]
    x_axis = axis("", tickvals=list(range(len(names))), ticktext=names, showgrid=True, gridcolor=MUTED, showline=False)
    return figure(
        traces, x_axis, {"visible": False, "range": [-0.1, 1.1]}, annotations=labels, height=360, dragmode="select"
    )


def pareto_front(search: Search, objective: int = 1) -> Spec:
    front = sorted(search.pareto_front, key=lambda trial: trial.values[objective])
    rest = [trial for trial in search.finished if trial not in front]
    traces = [
        _trials(
            trials, [t.values[objective] for t in trials], [t.values[0] for t in trials], name=name, showlegend=True
        )
        for name, trials in (("beaten by another trial", rest), ("Pareto front", front))
    ]
    traces[0]["marker"] = {"color": "#b7bec8", "size": 7}
    if len(search.objectives) == 2:
        traces[1] |= {"mode": "lines+markers", "line": {"color": INK, "width": 1, "shape": "hv"}}
    return figure(traces, axis(search.objectives[objective]), axis(search.objectives[0]))


def pruning_curves(search: Search) -> Spec:
    traces = []
    for status, colour in (("pruned", "#b7bec8"), ("finished", INK)):
        trials = [trial for trial in search.trials if trial.status == status and trial.curve]
        steps = [(t, n, value) for t in trials for n, value in (*enumerate(t.curve, 1), (None, np.nan))]
        hover = [f"trial {trial.number}, {status}" for trial, _, _ in steps]
        runs = [trial.run.id if trial.run else None for trial, _, _ in steps]
        x, y = [n for _, n, _ in steps], style.numbers([value for _, _, value in steps], 2)
        look = {"mode": "lines+markers", "line": {"color": colour, "width": 1}, "name": status, "showlegend": True}
        traces.append(dots(x, y, hover, runs, {"color": colour, "size": 4}, **look))
    x_axis = style.session_axis(max((len(trial.curve) for trial in search.trials), default=1))
    return figure(traces, x_axis, axis("Average so far (validation, %)"))


def _trials(trials: Sequence[Trial], x: Sequence[Any], y: Sequence[Any], **options: Any) -> Spec:
    hover = [
        f"trial {t.number}: {t.values[0]:.2f}<br>{plain(describe(t.params)).replace(', ', '<br>')}" for t in trials
    ]
    colours = [style.method_colour(trial.run) if trial.run else MUTED for trial in trials]
    runs = [trial.run.id if trial.run else None for trial in trials]
    return dots(x, y, hover, runs, {"color": colours, "size": 8, "opacity": 0.85}, **options)


def _values(search: Search, setting: str) -> list[Any]:
    return in_order(trial.params[setting] for trial in search.finished)


def _axis(search: Search, setting: str) -> Spec:
    if all(map(is_number, values := _values(search, setting))):
        return style.number_axis(full_name(setting), values, log=search.is_log(setting))
    return style.category_axis(full_name(setting), values)


def _shares(search: Search, setting: str) -> NDArray[np.float64]:
    """Each finished trial's place along the setting's axis, from 0 to 1."""
    values, taken = _values(search, setting), [trial.params[setting] for trial in search.finished]
    if not all(map(is_number, values)):
        return _scaled(np.array(list(map(values.index, taken)), float))
    return _scaled(np.log(taken) if search.is_log(setting) else np.array(taken, float))


def _scaled(values: NDArray[np.float64]) -> NDArray[np.float64]:
    span = float(np.ptp(values))
    return (values - float(values.min())) / span if span else np.full(len(values), 0.5)


def _ticks(search: Search, setting: str) -> dict[float, Any]:
    values = _values(search, setting)
    if all(map(is_number, values)):
        return {-0.05: float(f"{values[0]:.4g}"), 1.05: float(f"{values[-1]:.4g}")}
    return dict(zip(_scaled(np.arange(len(values), dtype=float)).tolist(), values, strict=True))

"""Figures of a search. Pruned trials are shown at the sessions that all trials have, and every point opens its run."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from dail_analysis.figures import style
from dail_analysis.figures.style import FAINT, INK, MUTED, PAPER, Spec, axis, dots, figure, plain
from dail_analysis.interactions import LEAST_INTERACTION, Indices
from dail_analysis.names import describe, full_name, is_number, short_name
from dail_analysis.samples import Scale
from dail_analysis.search import Search
from dail_analysis.sweeps import Trial

_CONTOUR_STEPS = 30
_TICKS = 5
_SHADES = ("#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743")


def history(search: Search) -> Spec:
    numbers, values = [t.number for t in search.finished], [t.values[0] for t in search.finished]
    line = {"color": INK, "width": 1.5, "shape": "hv"}
    best = {"type": "scatter", "mode": "lines", "x": numbers, "y": list(accumulate(values, max)), "line": line}
    pruned = [trial for trial in search.ended if trial.status == "pruned"]
    traces = [
        best | {"name": "best so far", "hoverinfo": "skip"},
        _trials(search.finished, numbers, values, name="finished", showlegend=True),
        *style.on_the_floor([t.number for t in pruned], *_about(pruned), "pruned"),
        *style.on_the_floor([t.number for t in search.failed], *_about(search.failed)),
    ]
    return figure(traces, axis("Trial"), axis(search.objectives[0]))


def importance(search: Search) -> Spec:
    found = search.importance
    names = [short_name(effect.setting) for effect in found.effects]
    bars = _intervals(names, [(it.points, it.low, it.high) for it in found.effects])
    bars["hovertext"] = [
        f"{it.points:.2f} ({it.low:.2f} to {it.high:.2f}): {found.verdict(it)}" for it in found.effects
    ]
    noise, name = (search.seed_noise, "noise between seeds") if search.seed_noise else (found.scatter, "scatter")
    x = axis(f"Effect on average accuracy ({search.evaluate}, points)", showgrid=True, rangemode="tozero")
    y = style.category_axis("", names, autorange="reversed", showgrid=False)
    return figure([bars], x, y, shapes=[style.rule("x", noise, name)] if noise else [], showlegend=True)


def sobol(indices: Indices) -> Spec:
    shown = [it for it in indices.shares.items() if len(it[0]) == 1 or it[1].mean >= LEAST_INTERACTION]
    names = [" × ".join(map(short_name, settings)) for settings, _ in shown]
    bars = _intervals(names, [share for _, share in shown])
    bars["hovertext"] = [f"{it.mean:.1%} ({it.low:.1%} to {it.high:.1%})" for _, it in shown]
    x = axis("Share of the variance of average accuracy", tickformat=".0%", showgrid=True, rangemode="tozero")
    return figure([bars], x, style.category_axis("", names, autorange="reversed", showgrid=False))


def slice_of(search: Search, setting: str) -> Spec:
    x, traces = _axis(search, setting), []
    for status in ("finished", "pruned"):
        if trials := [trial for trial in search.ended if trial.status == status]:
            places = [style.place(x, trial.params[setting]) for trial in trials]
            traces.append(_trials(trials, places, list(map(search.common_score, trials)), name=status, showlegend=True))
    for effect in search.importance.effects:
        if effect.setting == setting and effect.sessions == search.common_sessions and not effect.causes_failures:
            scale = effect.curve.scale
            at_trials = scale.places([params[setting] for params in search.sample.params])
            level = np.interp(at_trials, np.linspace(0, 1, len(effect.curve.mean)), effect.curve.mean).mean()
            y = style.numbers(effect.curve.mean - level + search.sample.values.mean(), 2)
            line = {"mode": "lines", "line": {"color": INK, "width": 1.5}, "name": "its effect", "hoverinfo": "skip"}
            traces.append({"type": "scatter", "x": [style.place(x, step) for step in scale.steps()], "y": y, **line})
    places = [style.place(x, trial.params[setting]) for trial in search.failed]
    return figure([*traces, *style.on_the_floor(places, *_about(search.failed))], x, axis(_score_title(search)))


def contour(search: Search, first: str, second: str) -> Spec:
    """The trials, over a linear interpolation between them, continued to the edges, where both are numbers."""
    x, y = _axis(search, first), _axis(search, second)

    def places(trials: Sequence[Trial]) -> list[list[Any]]:
        return [[style.place(on, trial.params[name]) for trial in trials] for on, name in ((x, first), (y, second))]

    at, values = places(search.ended), list(map(search.common_score, search.ended))
    marker = {"color": values, "colorscale": style.SCALE, "colorbar": style.colour_bar(_score_title(search)), "size": 9}
    traces = [_trials(search.ended, *at) | {"marker": marker | {"line": {"color": PAPER, "width": 1}}}]
    if search.failed:
        across, up = places(search.failed)
        traces.append(dots(across, up, *_about(search.failed), style.CROSS, name="failed", showlegend=True))
    scales = search.scale(first), search.scale(second)
    shares = np.column_stack([search.scale(it).places([t.params[it] for t in search.ended]) for it in (first, second)])
    if all(scale.is_range for scale in scales) and np.linalg.matrix_rank(shares - shares[0]) == 2:
        from scipy.interpolate import griddata

        steps = np.linspace(0, 1, _CONTOUR_STEPS)
        heights = griddata(shares, np.array(values), (steps[None, :], steps[:, None]))
        across, up = (scale.steps(_CONTOUR_STEPS) for scale in scales)
        surface = {"type": "contour", "x": across, "y": up, "z": style.numbers(heights, 2), "opacity": 0.6}
        # The same range as the points, but not a shared colour axis: on that, Plotly never finishes drawing.
        surface |= {"colorscale": style.SCALE, "zmin": min(values), "zmax": max(values), "showscale": False}
        if np.isfinite(heights).any() and min(values) < max(values):
            traces.insert(0, surface | {"line": {"width": 0}, "hoverinfo": "skip", "connectgaps": True})
    return figure(traces, x, y | {"showgrid": False})


def parallel_coordinates(search: Search) -> Spec:
    """Drawn as plain lines, so that it needs no WebGL, exports as SVG and can be clicked."""
    settings, trials = search.sweep.swept, search.ended
    values = np.array(list(map(search.common_score, trials)))
    scales = [*map(search.scale, settings), style.scale_around(values)]
    columns = [*([trial.params[setting] for trial in trials] for setting in settings), values.tolist()]
    heights = np.column_stack([scale.places(column) for scale, column in zip(scales, columns, strict=True)])
    traces: list[Spec] = []
    # One trace for each shade keeps a thousand trials quick to draw. The best lie on top.
    for colour, members in zip(_SHADES[::-1], np.array_split(np.argsort(-values), len(_SHADES)), strict=True):
        ends = [trials[member] for member in members for _ in range(len(settings) + 2)]
        x = [*range(len(settings) + 1), None] * len(members)
        y = style.numbers(np.column_stack([heights[members], np.full(len(members), np.nan)]).ravel(), 4)
        hover = [f"trial {trial.number}: {search.common_score(trial):.2f}" for trial in ends]
        look = {"mode": "lines+markers", "line": {"color": colour, "width": 1.3}, "opacity": 0.8}
        traces.insert(0, dots(x, y, hover, _about(ends)[1], {"color": colour, "size": 4}, **look))
    look = {"showarrow": False, "xanchor": "left", "xshift": 2, "bgcolor": PAPER, "opacity": 0.85, "font": {"size": 10}}
    labels = [
        {"x": position, "y": height, "text": plain(tick), **look}
        for position, (scale, ticks) in enumerate(zip(scales, map(_ticks, scales, columns), strict=True))
        for tick, height in zip(ticks, scale.places(ticks).tolist(), strict=True)
    ]
    sessions = f"<br>to session {search.common_sessions}" * (search.common_sessions < search.sessions)
    names = [*(plain(short_name(setting)) for setting in settings), f"Avg ({search.evaluate}){sessions}"]
    x_axis = axis("", tickvals=list(range(len(names))), ticktext=names, showgrid=True, gridcolor=MUTED, showline=False)
    x_axis |= {"range": [-0.3, len(names) - 0.7], "fixedrange": True}
    y_axis = {"visible": False, "range": [-0.08, 1.08], "fixedrange": True}
    return figure(traces, x_axis, y_axis, annotations=labels, height=360, dragmode=False, meta={"brushes": True})


def pareto_front(search: Search, objective: int = 1) -> Spec:
    front = sorted(search.pareto_front, key=lambda trial: trial.values[objective])
    rest = [trial for trial in search.finished if trial not in front]
    traces = [
        _trials(
            trials,
            [search.cost(t, objective) for t in trials],
            [t.values[0] for t in trials],
            name=name,
            showlegend=True,
        )
        for name, trials in (("beaten by another trial", rest), ("Pareto front", front))
    ]
    traces[0]["marker"] = {"color": FAINT, "size": 7}
    if len(search.objectives) == 2:
        traces[1] |= {"mode": "lines+markers", "line": {"color": INK, "width": 1, "shape": "hv"}}
    return figure(traces, axis(search.objectives[objective]), axis(search.objectives[0]))


def pruning_curves(search: Search) -> Spec:
    traces = []
    for status, colour in (("pruned", FAINT), ("finished", INK), ("failed", style.TROUBLE)):
        if trials := [trial for trial in search.trials if trial.status == status and trial.curve]:
            steps = [(t, n, value) for t in trials for n, value in (*enumerate(t.curve, 1), (None, np.nan))]
            hover = [f"trial {trial.number}, {status}" for trial, _, _ in steps]
            runs = [trial.run.id if trial.run else None for trial, _, _ in steps]
            x, y = [n for _, n, _ in steps], style.numbers([value for _, _, value in steps], 2)
            look = {"mode": "lines+markers", "line": {"color": colour, "width": 1}, "name": status, "showlegend": True}
            traces.append(dots(x, y, hover, runs, {"color": colour, "size": 4}, **look))
    return figure(traces, style.session_axis(search.sessions), axis(f"Average so far ({search.evaluate}, %)"))


def _ticks(scale: Scale, values: Sequence[Any]) -> list[Any]:
    if not scale.is_range:
        return list(scale.choices)
    is_whole = all(isinstance(value, int) for value in values)
    return list(dict.fromkeys(round(it) if is_whole else float(f"{it:.3g}") for it in scale.steps(_TICKS)))


def _intervals(names: Sequence[str], sizes: Sequence[tuple[float, float, float]]) -> Spec:
    """Bars, of which those that may be zero are faint."""
    size, low, high = np.array(sizes).T
    ends = {"array": style.numbers(high - size, 4), "arrayminus": style.numbers((size - low).clip(min=0), 4)}
    return {
        "type": "bar",
        "orientation": "h",
        "x": style.numbers(size, 4),
        "y": list(map(plain, names)),
        "marker": {"color": [style.ACCENT if end else FAINT for end in low]},
        "error_x": ends | {"symmetric": False, "color": INK, "thickness": 1.2, "width": 3},
        "hoverinfo": "text",
        "showlegend": False,
    }


def _about(trials: Sequence[Trial]) -> tuple[list[str], list[str | None]]:
    """Each trial's hover text, and its run."""
    told = {
        trial: f"trial {trial.number}: {f'{trial.values[0]:.2f}' if trial.values else trial.status}<br>"
        + plain(describe(trial.params)).replace(", ", "<br>")
        for trial in set(trials)
    }
    return [told[trial] for trial in trials], [trial.run.id if trial.run else None for trial in trials]


def _trials(trials: Sequence[Trial], x: Sequence[Any], y: Sequence[Any], **options: Any) -> Spec:
    colours = [style.method_colour(trial.run) if trial.run else MUTED for trial in trials]
    symbol = "circle-open" if options.get("name") == "pruned" else "circle"
    return dots(x, y, *_about(trials), {"color": colours, "size": 8, "opacity": 0.85, "symbol": symbol}, **options)


def _score_title(search: Search) -> str:
    is_cut = search.common_sessions < search.sessions
    return f"Average to session {search.common_sessions} ({search.evaluate}, %)" if is_cut else search.objectives[0]


def _axis(search: Search, setting: str) -> Spec:
    scale = search.scale(setting)
    if all(map(is_number, scale.choices)):
        return style.number_axis(full_name(setting), scale.choices, log=scale.is_log)
    return style.category_axis(full_name(setting), scale.choices)

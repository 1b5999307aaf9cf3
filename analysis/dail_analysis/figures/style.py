"""The look that all figures share. Colours are from Okabe and Ito's and Paul Tol's colour-blind-safe sets."""

import html
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dail_analysis.names import is_number, value_text
from dail_analysis.runs import Run

Spec = dict[str, Any]
"""A figure, or a part of one."""

INK, MUTED, GRID = "#1b2430", "#667180", "#e9ecf0"
SCALE = "Viridis"
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagram", "bowtie")
_METHOD_COLOURS = {
    "der": "#0072b2",
    "ucir": "#009e73",
    "podnet": "#e69f00",
    "geodl": "#56b4e9",
    "meta_dr": "#cc79a7",
    "replay": "#444444",
}
_PLUG_IN_COLOURS = ("#332288", "#882255", "#999933", "#d55e00")
_CATEGORIES = (
    "#332288",
    "#ddcc77",
    "#44aa99",
    "#cc6677",
    "#88ccee",
    "#117733",
    "#aa4499",
    "#999933",
    "#882255",
    "#888888",
)

_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 3,
    "title": {"standoff": 8, "font": {"color": MUTED, "size": 12}},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 8, "r": 8, "t": 12, "b": 8},
        "height": 320,
        "xaxis": _AXIS | {"showgrid": False, "showline": True, "linecolor": "#c3cad3"},
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 11}},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "namelength": -1},
    }
}


def plain(value: object) -> str:
    """Text that Plotly shows as it is, and takes neither for its HTML nor for TeX."""
    return html.escape(value_text(value), quote=False).replace("$", "&#36;")


def figure(traces: Iterable[Spec], x: Spec, y: Spec, **layout: Any) -> Spec:
    return {"data": list(traces), "layout": {"xaxis": x, "yaxis": y, **layout}}


def axis(title: str, **options: Any) -> Spec:
    return {"title": {"text": plain(title)}, **options}


def category_axis(title: str, names: Iterable[object], **options: Any) -> Spec:
    return axis(title, type="category", categoryarray=list(map(plain, names)), categoryorder="array", **options)


def session_axis(sessions: int) -> Spec:
    return axis("Session", tick0=1, dtick=1 + sessions // 15)


def value_axis(title: str, values: Sequence[Any]) -> Spec:
    """For a setting's sorted values. Numbers that grow by factors get a logarithmic scale."""
    if not all(map(is_number, values)):
        return category_axis(title, values)
    by_factors = len(values) > 2 and values[0] > 0 and values[-1] >= 16 * values[0]
    ticks = {"tickvals": list(values), "ticktext": list(map(plain, values))} if len(values) <= 10 else {}
    return number_axis(title, values, log=by_factors) | ticks


def number_axis(title: str, values: Sequence[float], *, log: bool) -> Spec:
    """Left alone, Plotly labels 0.02 on a logarithmic axis with a small 2."""
    if not log:
        return axis(title, type="linear")
    ticks = {"dtick": "D2"} if 10 <= max(values) / min(values) <= 1000 else {}
    return axis(title, type="log", minorloglabels="complete", **ticks)


def place(on: Spec, value: Any) -> Any:
    return plain(value) if on.get("type") == "category" else value


def dots(x: Any, y: Any, hover: Any, runs: Any, marker: Spec, **options: Any) -> Spec:
    """Points that open their run when clicked."""
    trace = {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "showlegend": False}
    return trace | {"hovertext": hover, "hoverinfo": "text", "customdata": runs} | options


def numbers(values: ArrayLike, digits: int) -> Any:
    """Nested lists for JSON, with gaps where a number is missing."""
    rounded = np.round(np.asarray(values, dtype=float), digits)
    finite = np.isfinite(rounded)
    return (rounded if finite.all() else np.where(finite, rounded.astype(object), np.array(None))).tolist()


def category_colour(position: int) -> str:
    return _CATEGORIES[position % len(_CATEGORIES)]


def method_colour(run: Run) -> str:
    name = run.row["method.name"]
    return _METHOD_COLOURS.get(name) or _PLUG_IN_COLOURS[zlib.crc32(name.encode()) % len(_PLUG_IN_COLOURS)]


def strokes(runs: Sequence[Run]) -> list[Spec]:
    """A line and a marker for each run's series. Each method keeps its colour, dashed and hollow without the mixture.

    Several series of one method go from a light shade of it to a dark one.
    """
    methods = [run.method for run in runs]
    styles = []
    for position, run in enumerate(runs):
        rank, alike = methods[:position].count(run.method), methods.count(run.method)
        colour = _shade(method_colour(run), rank / (alike - 1) - 0.5 if alike > 1 else 0)
        mixture = run.row["mixture.enabled"]
        symbol = SYMBOLS[rank % len(SYMBOLS)] + ("" if mixture else "-open")
        line = {"color": colour, "width": 2, "dash": "solid" if mixture else "dash"}
        styles.append({"line": line, "marker": {"color": colour, "size": 8, "symbol": symbol}})
    return styles


def colour_bar(title: str) -> Spec:
    heading = {"text": plain(title), "side": "right", "font": {"color": MUTED, "size": 12}}
    return {"title": heading, "thickness": 10, "outlinewidth": 0}


def error_bars(intervals: Sequence[float | None], colour: str) -> Spec:
    visible = any(interval is not None for interval in intervals)
    return {
        "array": numbers(np.array(intervals, float), 4),
        "visible": visible,
        "color": colour,
        "thickness": 1.2,
        "width": 3,
    }


def _shade(colour: str, darkness: float) -> str:
    target = 0 if darkness > 0 else 255
    return "#" + bytes(round(part + (target - part) * abs(darkness)) for part in bytes.fromhex(colour[1:])).hex()

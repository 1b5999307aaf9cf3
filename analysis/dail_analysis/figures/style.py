"""The look that all figures share. Colours are from Okabe and Ito's and Paul Tol's colour-blind-safe sets."""

import functools
import html
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dail_analysis.names import is_number, value_text
from dail_analysis.runs import Run
from dail_analysis.samples import Scale

Spec = dict[str, Any]
"""A figure, or a part of one."""

INK, MUTED, FAINT, GRID, PAPER = "#1b2430", "#667180", "#b7bec8", "#e9ecf0", "#ffffff"
ACCENT, TROUBLE = "#0072b2", "#c2410c"
DARK = {INK: "#e6e9ee", MUTED: "#9aa5b4", FAINT: "#5c6675", GRID: "#2c343f", PAPER: "#1a2029"}
"""What a colour becomes on a dark page."""
DARK |= {ACCENT: "#4aa8e0", TROUBLE: "#ff8a50", "#444444": "#c8c8c8", "#332288": "#8f80f0", "#882255": "#d0609a"}
DARK |= {"#440154": "#8a4a9c", "#443983": "#7066b8"}
CROSS = {"symbol": "x", "size": 10, "color": TROUBLE}
SCALE = "Viridis"
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagram", "bowtie")
_METHOD_COLOURS = {
    "der": ACCENT,
    "ucir": "#009e73",
    "podnet": "#e69f00",
    "geodl": "#56b4e9",
    "meta_dr": "#cc79a7",
    "replay": "#444444",
}
_OTHER_COLOURS = ("#332288", "#882255", "#999933", "#d55e00", "#44aa99", "#cc6677", "#117733", "#aa4499", "#ddcc77")
CATEGORIES = (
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

_FLOOR = "y9"
_HEIGHT, _LEGEND_LINE = 320, 20
COLUMN_WIDTH, PAGE_WIDTH = 312, 660
"""3.25 and 6.875 inches: one and two columns of most conferences' papers."""


def _template(size: int, family: str) -> Spec:
    title = {"standoff": 8, "font": {"color": MUTED, "size": size}}
    both = {"automargin": True, "gridcolor": GRID, "zeroline": False, "zerolinecolor": FAINT, "title": title}
    layout = {
        "font": {"family": family, "size": size, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "margin": {"l": 8, "r": 8, "t": 12, "b": 8},
        "xaxis": both | {"showgrid": False, "showline": True, "linecolor": FAINT},
        "yaxis": both,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": size - 1}},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "font": {"color": INK}, "namelength": -1},
    }
    layout["legend"] |= {"maxheight": 0.9, "tracegroupgap": 0}  # type: ignore[operator]
    return {"layout": layout}


TEMPLATE = _template(12, "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif")
PRINT_TEMPLATE = _template(10, "Helvetica, Arial, sans-serif")


@functools.lru_cache(4096, typed=True)
def plain(value: object) -> str:
    """Text that Plotly shows as it is, and takes neither for its HTML nor for TeX."""
    return html.escape(value_text(value), quote=False).replace("$", "&#36;")


def figure(traces: Iterable[Spec], x: Spec, y: Spec, **layout: Any) -> Spec:
    """It is as much higher as its legend needs."""
    data = list(traces)
    if any(trace.get("yaxis") == _FLOOR for trace in data):
        layout["yaxis9"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    spec: Spec = {"data": data, "layout": {"xaxis": x, "yaxis": y, "height": _HEIGHT, **layout}}
    spec["layout"]["height"] += _LEGEND_LINE * max(0, _legend_lines(spec, 560) - 1)
    return spec


def print_size(spec: Spec, *, wide: bool) -> Spec:
    width, layout = PAGE_WIDTH if wide else COLUMN_WIDTH, spec["layout"]
    plot = layout["height"] - _LEGEND_LINE * max(0, _legend_lines(spec, 560) - 1)
    shrunk = plot if layout.get("meta", {}).get("is_tall") else round(0.7 * plot)
    return {"width": width, "height": shrunk + _LEGEND_LINE * _legend_lines(spec, width)}


def _legend_lines(spec: Spec, width: int) -> int:
    """Plotly gives every entry the width of the widest, if they do not fit one line."""
    entries = [*spec["data"], *spec["layout"].get("shapes", ())]
    widths = [45 + 5.5 * len(it["name"]) for it in entries if "name" in it and it.get("showlegend", True)]
    if not widths or spec["layout"].get("showlegend") is False:
        return 0
    return 1 if sum(widths) <= width - 50 else math.ceil(len(widths) / max(1, (width - 50) // max(widths)))


def rule(along: str, at: object, name: str, colour: str = MUTED, dash: str = "dot") -> Spec:
    """A line across the plot, at a value of the axis `along`."""
    other = "y" if along == "x" else "x"
    ends = {f"{along}0": at, f"{along}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    line = {"color": colour, "width": 1, "dash": dash}
    return {"type": "line", **ends, "line": line, "name": plain(name), "showlegend": True}


def on_the_floor(x: Sequence[Any], hover: Any, runs: Any, name: str = "failed") -> list[Spec]:
    """Marks for what has a place along the x axis but no result."""
    marker = CROSS if name == "failed" else {"symbol": "triangle-down-open", "size": 7, "color": MUTED}
    return [dots(x, [0.03] * len(x), hover, runs, marker, name=name, showlegend=True, yaxis=_FLOOR)] if x else []


def near(values: Sequence[float], ends: Sequence[float], unit: str) -> Spec:
    """An axis range, where the `ends` of intervals from few seeds would squash the values or leave 0 to 100%."""
    if not values:
        return {}
    slack = max(0.5 * (max(values) - min(values)), 0.05 * max(map(abs, values)))
    low, high = max(min([*values, *ends]), min(values) - slack), min(max([*values, *ends]), max(values) + slack)
    low, high = (max(low, 0), min(high, 100)) if unit == "%" else (low, high)
    pad = 0.07 * (high - low)
    return {"range": [low - pad, high + pad]} if ends and (low > min(ends) or high < max(ends)) else {}


def scale_around(values: ArrayLike) -> Scale:
    low, high = float(np.asarray(values).min()), float(np.asarray(values).max())
    return Scale([low, high] if low < high else [low - 1, high + 1], is_range=True)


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
    ratio = max(values) / min(values)
    ticks = {} if ratio < 10 else {"dtick": "D2" if ratio <= 100 else math.ceil(math.log10(ratio) / 6)}
    return axis(title, type="log", minorloglabels="complete", tickformat="~g", **ticks)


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
    return CATEGORIES[position % len(CATEGORIES)]


def method_colour(run: Run) -> str:
    name = run.row["method.name"]
    return _METHOD_COLOURS.get(name) or _OTHER_COLOURS[zlib.crc32(name.encode()) % len(_OTHER_COLOURS)]


def strokes(runs: Sequence[Run]) -> list[Spec]:
    """A line and a marker for each run's series. Each method keeps its colour, dashed and hollow without the mixture.

    Several series of one method go from a light shade of it to a dark one.
    """
    methods = [run.method for run in runs]
    styles = []
    colours: dict[str, str] = {}
    for name, run in {run.row["method.name"]: run for run in runs}.items():
        free = (it for it in (method_colour(run), *_OTHER_COLOURS) if it not in colours.values())
        colours[name] = next(free, method_colour(run))
    for position, run in enumerate(runs):
        rank, alike = methods[:position].count(run.method), methods.count(run.method)
        colour = _shade(colours[run.row["method.name"]], rank / (alike - 1) - 0.5 if alike > 1 else 0)
        mixture = run.has_mixture
        symbol = SYMBOLS[rank % len(SYMBOLS)] + ("" if mixture else "-open")
        line = {"color": colour, "width": 2, "dash": "solid" if mixture else "dash"}
        if run.bound:
            colour, symbol = MUTED, "triangle-up" if run.bound == "upper" else "triangle-down"
            line = {"color": colour, "width": 1, "dash": "dot"}
        styles.append({"line": line, "marker": {"color": colour, "size": 8, "symbol": symbol}})
    return styles


def colour_bar(title: str) -> Spec:
    heading = {"text": plain(title), "side": "right", "font": {"color": MUTED}}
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

"""Figures of one run's (class, domain) pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dail_analysis.cells import Cells, Numbers, percent
from dail_analysis.figures import style
from dail_analysis.figures.style import FAINT, Spec, figure, numbers, plain
from dail_analysis.runs import Run

MOST_LABELS = 100
MOST_COLUMNS = 12
_ROW_HEIGHT = 16
_PERCENT = {"zmin": 0, "zmax": 100}


def matrices(run: Run, cells: Cells) -> dict[str, Spec]:
    """Accuracy for each session, class and domain: in one figure while each pair can have its label."""
    if len(cells.pair_class) <= MOST_LABELS:
        return {"": matrix(run, cells)}
    title = f"Accuracy ({run.evaluate}, %)"
    pooled = percent(cells.by_class(cells.correct), cells.by_class(cells.tested))
    views = {"all domains": by_session(pooled, cells.classes, title, **_PERCENT)}
    for place, domain in enumerate(cells.domains if 1 < len(cells.domains) <= MOST_COLUMNS else ()):
        pairs = np.flatnonzero(cells.pair_domain == place)
        names = [cells.classes[label] for label in cells.pair_class[pairs]]
        views[f"domain {domain}"] = by_session(cells.accuracy[:, pairs], names, title, **_PERCENT)
    return views


def matrix(run: Run, cells: Cells) -> Spec:
    levels = [(cells.pair_class, cells.classes), (cells.pair_domain, cells.domains)]
    levels.sort(key=lambda level: len(level[1]))
    (outer, _), (inner, _) = levels
    # Plotly orders the inner labels by their first appearance, and misplaces columns that are in another order.
    order = np.lexsort((inner, outer))
    first_seen = np.unique(inner[order], return_index=True)[1]
    order = np.lexsort((first_seen[inner], outer))
    labels = [np.array(list(map(plain, names)))[places[order]].tolist() for places, names in levels]
    x: Spec = {"type": "multicategory", "tickfont": {"size": 10}, "dividercolor": FAINT, "autotickangles": [0, 90]}
    trace = _heat(numbers(cells.accuracy[:, order], 1), f"Accuracy ({run.evaluate}, %)")
    trace |= {"x": labels, "y0": 1, "dy": 1, "hovertemplate": "%{x}<br>session %{y}: %{z}<extra></extra>"} | _PERCENT
    y = style.session_axis(len(cells.correct)) | {"autorange": "reversed", "showgrid": False}
    height = 340 + 5 * sum(min(60, max(map(len, level))) for level in labels)
    return figure([trace], x | {"dtick": 1, "showline": False}, y, height=height)


def by_session(values: Numbers, names: Sequence[str], title: str, **scale: Any) -> Spec:
    """A labelled row for each name, however many there are."""
    trace = _heat(numbers(values.T, 1), title) | {"x0": 1, "dx": 1} | scale
    trace["hovertemplate"] = "%{y}<br>session %{x}: %{z}<extra></extra>"
    return _rows(trace, style.session_axis(len(values)), names)


def forgetting_map(run: Run, cells: Cells) -> Spec:
    """Each pair's best earlier accuracy minus its last. The classes that lost most come first."""
    columns, is_nested = cells.pair_domain, len(cells.domains) == len(cells.pair_domain) > MOST_COLUMNS
    if is_nested:  # each domain belongs to one class, so columns for domains would be almost empty
        columns = np.tril(cells.pair_class[:, None] == cells.pair_class, -1).sum(axis=1)
    lost = np.full((len(cells.classes), columns.max() + 1), np.nan)
    lost[cells.pair_class, columns] = cells.forgetting
    order = np.argsort(-percent(np.nansum(lost, axis=1), np.isfinite(lost).sum(axis=1, dtype=float)), stable=True)
    trace = _heat(numbers(lost[order], 1), f"Forgetting ({run.evaluate}, points)") | {"colorscale": "RdBu", "zmid": 0}
    trace |= {"texttemplate": "%{z:.0f}" if lost.shape[1] <= MOST_COLUMNS else "", "textfont": {"size": 10}}
    if is_nested:
        names = np.full(lost.shape, "", object)
        names[cells.pair_class, columns] = [plain(cells.domains[domain]) for domain in cells.pair_domain]
        trace |= {"text": names[order].tolist(), "texttemplate": "%{text}: %{z:.0f}"}
        trace["hovertemplate"] = "%{y}, %{text}: %{z}<extra></extra>"
        x = style.axis("Each class's domains", showticklabels=False)
    else:
        trace |= {"x": list(map(plain, cells.domains)), "hovertemplate": "%{y}, %{x}: %{z}<extra></extra>"}
        x = style.category_axis("Domain", cells.domains)
    return _rows(trace, x, [cells.classes[place] for place in order])


def _heat(z: Any, title: str) -> Spec:
    trace = {"type": "heatmap", "z": z, "xgap": 1, "ygap": 1, "hoverongaps": False}
    return trace | {"colorscale": style.SCALE, "colorbar": style.colour_bar(title)}


def _rows(trace: Spec, x: Spec, names: Sequence[str]) -> Spec:
    y = style.category_axis("", names, autorange="reversed", showgrid=False, dtick=1, tickfont={"size": 10})
    trace["colorbar"] |= {"lenmode": "pixels", "len": 230, "y": 1, "yanchor": "top"}
    height = max(320, 70 + _ROW_HEIGHT * len(names))
    x |= {"side": "top", "showline": False}
    return figure([trace | {"y": list(map(plain, names))}], x, y, height=height, meta={"is_tall": True})

"""Figures of one run, session by session."""

from typing import Any

import numpy as np
import pyarrow as pa

from dail_analysis.cells import Cells, percent
from dail_analysis.figures import style
from dail_analysis.figures.pairs import by_session
from dail_analysis.figures.style import FAINT, INK, MUTED, Spec, axis, figure, numbers, plain
from dail_analysis.runs import Run

MOST_DOMAIN_LINES = 10
MOST_EPOCHS = 2000


def accuracy(run: Run, cells: Cells | None) -> Spec:
    """The first trace is the run's own accuracy; the others are each domain's."""
    traces = [_line("all pairs", _column(run, "accuracy")) | style.strokes([run])[0] | {"zorder": 1}]
    if cells and 1 < len(cells.domains) <= MOST_DOMAIN_LINES:
        by_domain = percent(cells.by_domain(cells.correct), cells.by_domain(cells.tested))
        for position, name in enumerate(cells.domains):
            traces.append(_line(name, numbers(by_domain[:, position], 2), style.category_colour(position), width=1))
    return _by_session(run, traces, f"Accuracy ({run.evaluate}, %)")


def accuracy_by_domain(run: Run, cells: Cells) -> Spec:
    """For more domains than lines can show."""
    values = percent(cells.by_domain(cells.correct), cells.by_domain(cells.tested))
    return by_session(values, cells.domains, f"Accuracy ({run.evaluate}, %)", zmin=0, zmax=100)


def forgetting(run: Run) -> Spec:
    traces = [
        _line("forgetting", _column(run, "forgetting"), style.method_colour(run)),
        _line("backward transfer", _column(run, "backward_transfer"), MUTED),
    ]
    return _by_session(run, traces, f"Per earlier pair ({run.evaluate}, points)", zeroline=True)


def components(run: Run) -> Spec:
    stages = (
        ("before reduction", "expanded_components_per_class", FAINT),
        ("after reduction", "components_per_class", style.method_colour(run)),
    )
    traces = [
        _bars(name, _column(run, column), colour) | {"texttemplate": "%{y:.1f}", "textangle": 0}
        for name, column, colour in stages
    ]
    return _by_session(run, traces, "Components per class")


def memory(run: Run, cells: Cells) -> Spec:
    kept, title = cells.by_domain(cells.exemplars), "Exemplars in memory"
    if len(cells.domains) > MOST_DOMAIN_LINES:
        arrived = np.cumsum(kept + cells.by_domain(cells.tested), axis=0) > 0
        return by_session(np.where(arrived, kept, np.nan), cells.domains, title)
    traces = [_bars(name, kept[:, i].tolist(), style.category_colour(i)) for i, name in enumerate(cells.domains)]
    stacked = _by_session(run, traces, title)
    stacked["layout"] |= {"barmode": "stack", "legend": {"traceorder": "normal"}}
    return stacked


def losses(run: Run, epochs: pa.Table, most_points: int = MOST_EPOCHS) -> Spec:
    """Each loss term as it enters the total, and λ. Beyond `most_points`, evenly spaced epochs of each session."""
    session, epoch = epochs["session"].to_numpy(), epochs["epoch"].to_numpy()
    last = int(epoch.max())
    sample = np.linspace(1, last, max(2, min(last, most_points // len(run.sessions)))).round()
    shown = np.isin(epoch, sample)
    # A gap after each session keeps its line apart from the next one's.
    gaps = np.flatnonzero(np.diff(session[shown])) + 1
    order = np.insert(np.flatnonzero(shown), gaps, -1)

    def column(values: Any, digits: int) -> Any:
        return numbers(np.where(order < 0, np.nan, values[order]), digits)

    x = column(session - 0.5 + (epoch - 0.5) / last, 3)

    def line(name: str, source: str, digits: int = 3, **look: Any) -> Spec:
        y = column(epochs[source].to_numpy(), digits)
        return {"type": "scatter", "mode": "lines", "name": plain(name), "x": x, "y": y, "line": {"width": 1.5} | look}

    terms = [name for name in epochs.column_names if name.startswith("loss.")]
    traces = [line("total", "loss", color=INK)]
    traces += [
        line(name.removeprefix("loss."), name, color=style.category_colour(i + 1)) for i, name in enumerate(terms)
    ]
    if epochs["lambda"].null_count < len(epochs):
        traces.append(line("λ (right axis)", "lambda", 6, color=MUTED, dash="dot") | {"yaxis": "y2"})
    title = "Session" if len(sample) == last else f"Session ({len(sample)} of each one's {last} epochs)"
    right = axis("λ", overlaying="y", side="right", showgrid=False, rangemode="tozero", tickmode="auto")
    x_axis = style.session_axis(len(run.sessions)) | axis(title)
    return figure(traces, x_axis, axis("Weighted loss", rangemode="tozero"), yaxis2=right, showlegend=True)


def _column(run: Run, name: str) -> list[float | None]:
    return [None if session[name] is None else round(session[name], 2) for session in run.sessions]


def _line(name: str, y: Any, colour: str = INK, width: float = 2) -> Spec:
    look = {"line": {"color": colour, "width": width}, "marker": {"size": 3 + 2 * width}}
    return {"type": "scatter", "mode": "lines+markers", "name": plain(name), "x0": 1, "dx": 1, "y": y, **look}


def _bars(name: str, y: Any, colour: str) -> Spec:
    return {"type": "bar", "name": plain(name), "x0": 1, "dx": 1, "y": y, "marker": {"color": colour}}


def _by_session(run: Run, traces: list[Spec], title: str, **y_options: Any) -> Spec:
    return figure(traces, style.session_axis(len(run.sessions)), axis(title, **y_options), showlegend=True)

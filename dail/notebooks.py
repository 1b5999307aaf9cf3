"""Results that show as tables and figures when they end a notebook's cell."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from dail_core.errors import BadInput
from dail_core.store.files import Location
from dail_core.store.reader import Results

if TYPE_CHECKING:
    from dail_analysis import Analysis

MOST_FIGURES = 8
MOST_RUNS = 60

Views = Callable[["Analysis"], Iterator[object]]
"""Gives the tables and figures to show."""


def show(result: object, store: Location, views: Views) -> None:
    """As plain text in a terminal, where Plotly would open a browser, and if the store has nothing to show."""
    import IPython.display

    from dail_analysis import Analysis

    shown: list[object] = []
    if hasattr(IPython.get_ipython(), "kernel"):
        with contextlib.suppress(BadInput):
            shown += views(Analysis(store))
    IPython.display.display(*shown or [{"text/plain": repr(result)}], raw=not shown)  # type: ignore[no-untyped-call]


def of_run(run_id: str, analysis: "Analysis") -> Iterator[object]:
    yield analysis.session_table(run_id)
    yield analysis.accuracy(run_id)


def of_sweep(sweep_id: str, analysis: "Analysis") -> Iterator[object]:
    yield from analysis.tables(sweep_id)
    sweep = analysis.find_sweeps(sweep_id)[0]
    if analysis.search_of(sweep):
        yield from _with_data(partial(analysis.history, sweep_id), partial(analysis.importance, sweep_id))
    elif by_method := list(_with_data(partial(analysis.accuracy_by_session, sweep=sweep_id))):
        yield from by_method
    else:
        settings = list(sweep.swept)[:MOST_FIGURES]
        yield from _with_data(*(partial(analysis.sensitivity, it, sweep=sweep_id) for it in settings))


def _with_data(*figures: Callable[[], object]) -> Iterator[object]:
    for figure in figures:
        with contextlib.suppress(BadInput):
            yield figure()


class ShownResults(Results):
    def _ipython_display_(self) -> None:
        show(self, self.files.location, self._newest)

    def _newest(self, analysis: "Analysis") -> Iterator[object]:
        from dail_analysis.listing import run_table

        newest = self.runs.sort_by("updated")["run_id"].to_pylist()[-MOST_RUNS:]
        table = run_table([run for run in analysis.runs.values() if run.id in newest], analysis.sweeps)
        yield table if len(newest) == len(self.runs) else replace(table, title=f"The newest {MOST_RUNS} runs")

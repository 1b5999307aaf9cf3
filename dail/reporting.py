"""`dail.report`."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from dail_analysis import Analysis
from dail_analysis.page.build import build_page, figures_for_print
from dail_analysis.printing import write_figures
from dail_core.errors import BadInput
from dail_core.outputs import output_path, whole_file
from dail_core.progress import say
from dail_core.store.files import Location
from dail_core.store.reader import Results
from dail_core.user_paths import user_path
from tune_spaces.status import run_status, sweep_status

SECONDS_BETWEEN_LOOKS = 5
_REST_FOR_EACH_SECOND = 4
"""Following takes at most a fifth of a core from the sweep."""


def report(
    store: Location = "results",
    output: str | os.PathLike[str] = "report.html",
    *,
    sweep: str | None = None,
    tag: str | None = None,
    details: Sequence[str] = (),
    thumbnails: bool = False,
    figures: str | os.PathLike[str] | None = None,
    watch: bool = False,
) -> Path:
    """Writes the store, one `sweep` or what has a `tag` as an HTML file that works offline, and returns its path.

    The runs in `details` (by default the best of the newest sweeps) also get t-SNE and every dendrogram and, with
    `thumbnails`, pictures of their components. Otherwise no image goes into the file. `figures` is a folder that gets
    the figures as SVG and PDF. With `watch`, the file is written again and again until nothing is running.
    """
    path = output_path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"output = {os.fspath(output)!r}: give the name of a file that ends in .html.")
    details = [details] if isinstance(details, str) else details

    def write(analysis: Analysis, follow: float = 0) -> None:
        page = build_page(analysis, sweep, details, thumbnails=thumbnails, follow=follow)
        with whole_file(path) as draft:
            draft.write_text(page, encoding="utf-8", errors="replace")

    if watch:
        say(f"Following the store in {path.as_uri()} until nothing is running. Ctrl-C ends it sooner.")
        _follow(store, tag, write)
    write(analysis := Analysis(store, tag))
    if figures is not None:
        write_figures(figures_for_print(analysis, sweep, details), user_path(figures))
    return path


def _follow(store: Location, tag: str | None, write: Callable[[Analysis, float], None]) -> None:
    """The page loads itself again, so nothing listens on any port."""
    shown = None
    with contextlib.suppress(KeyboardInterrupt):
        while progress := _progress(Results(store, tag)):
            started = time.monotonic()
            if progress != shown:
                write(Analysis(store, tag), 2 * SECONDS_BETWEEN_LOOKS)
                shown = progress
            time.sleep(max(SECONDS_BETWEEN_LOOKS, _REST_FOR_EACH_SECOND * (time.monotonic() - started)))


def _progress(results: Results) -> list[object]:
    """What changes as work goes on. Empty if none does."""
    sweeps, runs = sweep_status(results), run_status(results)
    if all(it["status"] != "running" for it in (*sweeps, *runs)):
        return []
    return [[it["trials"] for it in sweeps], [(it["run_id"], it["status"], it["sessions_done"]) for it in runs]]

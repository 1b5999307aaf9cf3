"""`dail.report`."""

import os
from collections.abc import Sequence
from pathlib import Path

from dail_analysis import Analysis
from dail_analysis.page.build import build_page
from dail_core.errors import BadInput
from dail_core.outputs import output_path, whole_file
from dail_core.store.files import Location


def report(
    store: Location = "results",
    output: str | os.PathLike[str] = "report.html",
    *,
    sweep: str | None = None,
    details: Sequence[str] = (),
    thumbnails: bool = False,
) -> Path:
    """Writes the store, or one `sweep` of it, as an HTML file that works offline, and returns its path.

    The runs in `details` (by default the best of the newest sweeps) also get t-SNE and every dendrogram and, with
    `thumbnails`, pictures of their components. Otherwise no image goes into the file.
    """
    path = output_path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"output = {os.fspath(output)!r}: give the name of a file that ends in .html.")
    page = build_page(Analysis(store), sweep, [details] if isinstance(details, str) else details, thumbnails=thumbnails)
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return path

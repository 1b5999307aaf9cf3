"""`dail.report`."""

import os
from collections.abc import Sequence
from pathlib import Path

from dail_analysis import Analysis
from dail_analysis.page.build import build_page
from dail_core.errors import BadInput, DailError
from dail_core.store.files import Location, unique_name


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
    path = Path(output).expanduser().absolute()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInput(f"output = {os.fspath(output)!r}: give the name of a file that ends in .html.")
    page = build_page(Analysis(store), sweep, [details] if isinstance(details, str) else details, thumbnails=thumbnails)
    # An earlier report survives a write that fails.
    draft = path.with_name(f".{unique_name()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(page, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DailError(f"The report cannot be written to {path}: {error.strerror}.") from None
    return path

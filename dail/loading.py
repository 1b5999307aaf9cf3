"""`dail.load`."""

from dail.notebooks import ShownResults
from dail_core.store.files import Location
from dail_core.store.reader import Results


def load(store: Location = "results", *, tag: str | None = None) -> Results:
    """The store's results, with each Arrow table as an attribute: `runs`, `sessions`, `cells`, `epochs` and more.

    With a `tag`, only the runs and sweeps that have it, and those sweeps' runs.
    """
    return ShownResults(store, tag)

"""`dail.load`."""

from dail_core.store.files import Location
from dail_core.store.reader import Results


def load(store: Location = "results") -> Results:
    """The store's results, with each Arrow table as an attribute: `runs`, `sessions`, `cells`, `epochs` and more."""
    return Results(store)

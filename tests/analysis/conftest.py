import pytest

from dail_analysis import Analysis
from tests.analysis.stores import Store, add_grid, add_rows, add_search


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def full_store(tmp_path_factory):
    """A search, named rows and a grid."""
    store = Store(tmp_path_factory.mktemp("store"))
    store.search, store.rows, store.grid = add_search(store, with_memory=True), add_rows(store), add_grid(store)
    return store


@pytest.fixture(scope="session")
def analysis(full_store):
    return Analysis(full_store.path)

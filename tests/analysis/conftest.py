import shutil

import pytest
from playwright.sync_api import sync_playwright

import dail
from dail_analysis import Analysis
from tests.analysis.browser import OFFLINE, opened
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


@pytest.fixture(scope="session")
def report(full_store, tmp_path_factory):
    return dail.report(full_store.path, tmp_path_factory.mktemp("page") / "report.html")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def shared_page(browser, report):
    with opened(browser, report, permissions=["clipboard-read", "clipboard-write"]) as both:
        yield both


@pytest.fixture
def page(shared_page):
    page, faults = shared_page
    yield page
    page.evaluate("document.querySelector('dialog').close()")
    found, faults[:] = list(faults), []
    assert not found

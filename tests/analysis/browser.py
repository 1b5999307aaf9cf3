"""The report in a real browser. Every test also fails on a console error or on a request that leaves the file."""

import contextlib
from pathlib import Path

from playwright.sync_api import expect

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def opened(browser, report, fragment="", **options):
    """Yields the page and the list of its faults."""
    with browser.new_context(**options) as context:
        page, address, faults = context.new_page(), report.as_uri(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith((address, "blob:", "data:")) or faults.append(sent.url))
        page.goto(address + fragment)
        page.wait_for_selector("body[data-ready]")
        yield page, faults
        assert not faults


def card(page, section, which):
    """By its place in the section, or by its heading."""
    cards = page.locator("section", has=page.get_by_role("heading", name=section, level=2)).locator(".card")
    found = cards.nth(which) if isinstance(which, int) else cards.filter(has=page.get_by_role("heading", name=which))
    found.first.scroll_into_view_if_needed()
    return found.first


def run_card(page, heading):
    found = page.locator("dialog .card").filter(has=page.get_by_role("heading", name=heading, exact=True))
    found.scroll_into_view_if_needed()
    return found


def download(page, panel, label):
    """The file's name and its text."""
    with page.expect_download() as started:
        panel.get_by_role("button", name=label, exact=True).click()
    return started.value.suggested_filename, Path(started.value.path()).read_text(encoding="utf-8")


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

"""The report in a real browser. Every test also fails on a console error or on a request that leaves the file."""

import csv
import io
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import dail
from dail_analysis import Analysis
from dail_analysis.page import run_views
from dail_core.machine_cache import cache_folder
from tests.analysis.stores import AWKWARD, Store

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
PATIENCE_MS = 120_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def opened(full_store, tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    address = dail.report(full_store.path, tmp_path_factory.mktemp("page") / "report.html").as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        page.set_default_timeout(PATIENCE_MS)
        faults = []
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith((address, "blob:", "data:")) or faults.append(sent.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        yield page, faults


@pytest.fixture
def page(opened):
    page, faults = opened
    yield page
    page.keyboard.press("Escape")
    assert not faults


def card(page, section, number):
    found = page.locator("section", has=page.get_by_role("heading", name=section)).locator(".card").nth(number)
    found.scroll_into_view_if_needed()
    return found


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path()).read_text()


def test_a_click_on_a_point_opens_its_run(page, full_store):
    # Forced, because Plotly takes clicks on a layer above its points.
    card(page, "Sensitivity to δ", 0).locator(".scatterlayer .point").first.click(force=True)
    run = page.locator("dialog")
    expect(run).to_contain_text(full_store.grid[0]["run_id"])
    expect(run.locator(".command")).to_contain_text("--mixture.delta=0.5")
    for panel in run.locator(".card:has(.plot)").all():
        panel.scroll_into_view_if_needed()
        expect(panel.locator(".xaxislayer-above, .xlines-above").first).to_be_attached()
    assert set(AWKWARD) <= set(run.locator(".card", has_text="Session × class").locator("svg text").all_text_contents())
    page.go_back()
    expect(run).to_be_hidden()


def test_the_best_run_has_its_tsne(page):
    page.get_by_role("link", name="Open the run").first.click()
    tsne = page.locator("dialog .card", has_text="t-SNE")
    tsne.scroll_into_view_if_needed()
    expect(tsne.locator(".legendtext")).to_have_text(list(AWKWARD))
    tsne.locator("select").select_option(label="by domain")
    expect(tsne.locator(".legendtext")).to_have_text(["ink", "<i>$x$"])


def test_users_text_is_not_markup(page):
    expect(page.locator(".summary").first).to_contain_text("grid </script>")
    expect(page.locator(".summary").first).to_contain_text("<b>diverged</b>")
    expect(page.locator("main b")).to_have_count(0)


def test_switching_the_metric_and_saving_the_figure(page):
    panel = card(page, "Sensitivity to memory size", 1)
    panel.locator("select").select_option(label="Components per class")
    expect(panel.locator(".ytitle")).to_have_text("Components per class")
    picture = saved(page, panel.get_by_role("button", name="SVG"))
    assert picture.startswith("<svg")
    assert "Components per class" in picture


def test_runs_are_filtered_sorted_exported_and_overlaid(page):
    runs = card(page, "Runs", 0)
    runs.get_by_role("searchbox").fill("finished, delta = 0.7, memory size=200, avg > 80")
    runs.get_by_role("button", name="Avg", exact=True).click()
    expect(runs.locator("tbody tr")).to_have_count(4)
    exported = csv.DictReader(io.StringIO(saved(page, runs.get_by_role("button", name="CSV"))))
    assert [row["Avg"] for row in exported] == ["86", "86", "83", "81"]
    assert saved(page, runs.get_by_role("button", name="LaTeX")).count(" & finished & ") == 4
    assert saved(page, runs.get_by_role("button", name="Markdown")).count("| finished ") == 4

    runs.get_by_role("searchbox").fill("delta = 0.7, memory size = 50")
    runs.get_by_role("checkbox").nth(0).check()
    overlay_of_one = card(page, "Runs", 1).element_handle()
    runs.get_by_role("checkbox").nth(1).check()
    overlay_of_one.wait_for_element_state("hidden")  # each tick replaces the card, a moment later
    expect(card(page, "Runs", 1).locator(".legendtext")).to_have_text(["seed 3", "seed 2"])
    runs.get_by_role("searchbox").fill("failed")
    runs.get_by_role("cell", name="failed").click()
    expect(page.locator("dialog .error")).to_have_text("<b>diverged</b>")


def test_a_filter_takes_a_settings_full_name(page):
    runs = card(page, "Runs", 0)
    runs.get_by_role("searchbox").fill("sweep = grid </script>, mixture.delta != 0.5, size < 100, finished")
    expect(runs.locator("tbody tr")).to_have_count(6)


def test_the_sensitivity_table_is_the_papers_and_its_cells_open_their_runs(page, full_store):
    table = card(page, "Sensitivity to δ", 4)
    expect(table.locator(".groups th")).to_have_text(["", "δ = 0.5", "δ = 0.7 (base)", "δ = 0.9"])
    assert r"\multicolumn{2}{c}{$\delta$ = 0.9}" in saved(page, table.get_by_role("button", name="LaTeX"))
    table.get_by_role("cell", name="83.00 ± 7.45").click()
    expect(page.locator("dialog")).to_contain_text(full_store.grid[9]["run_id"])


def test_every_figure_is_drawn(page):
    for plot in page.locator("main .plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".cartesianlayer .trace, .hm").first).to_be_attached()


def test_a_box_on_the_parallel_coordinates_narrows_the_trials(page):
    area = card(page, "Search", 6).locator(".nsewdrag").bounding_box()
    page.mouse.move(area["x"] + 0.85 * area["width"], area["y"] + 2)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] - 2, area["y"] + area["height"] / 3, steps=3)
    page.mouse.up()
    expect(card(page, "Search", 7).locator(".tally")).to_contain_text("of 19 rows")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("body").evaluate("() => new Promise(requestAnimationFrame)")
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 390
    page.set_viewport_size({"width": 1280, "height": 720})


def test_tsne_in_another_process_gives_the_same_views(store, monkeypatch):
    ids = [store.run([70, 60], {"seed": seed}) for seed in (1, 2)]
    analysis = Analysis(store.path)

    def views():
        shutil.rmtree(cache_folder() / "tsne", ignore_errors=True)
        runs = [analysis.runs[run_id] for run_id in ids]
        return run_views.run_views(analysis.results, runs, runs[:1], thumbnails=False)

    in_this_process = views()
    monkeypatch.setattr(run_views, "RUNS_WORTH_A_PROCESS", 2)
    assert views() == in_this_process


def test_a_sweep_that_has_only_begun_gets_a_report(tmp_path):
    store = Store(tmp_path / "store")
    queued = {"run_id": "later", "role": "point", "status": "queued", "params": {"memory.size": 9}}
    store.sweep("young", "grid", [store.trial({"memory.size": 5}, [], status="running"), queued], status="running")
    text = dail.report(store.path, tmp_path / "report.html").read_text()
    assert "0 of 2 runs finished" in text
    assert "1 running, 1 queued" in text

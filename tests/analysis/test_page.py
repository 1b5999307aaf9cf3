"""The report's figures, runs and layout, in a real browser."""

import re
import shlex
import shutil
import subprocess
import threading

import pytest
from playwright.sync_api import expect

import dail
from dail_analysis.runs import group
from dail_core.config import parse_flag
from dail_core.store.records import delete_record, versions
from tests.analysis.browser import card, download, middle, opened, run_card
from tests.analysis.stores import AWKWARD, Store


def test_a_click_on_a_point_opens_its_run(page, full_store):
    # Forced, because Plotly takes clicks on a layer above its points.
    card(page, "Sensitivity to δ", 0).locator(".scatterlayer .point").first.click(force=True)
    run = page.locator("dialog")
    expect(run).to_contain_text(full_store.grid[0]["run_id"])
    expect(run.locator(".command")).to_contain_text("--mixture.delta=0.5")
    for panel in run.locator(".card:has(.plot)").all():
        panel.scroll_into_view_if_needed()
        expect(panel.locator(".xaxislayer-above, .xlines-above").first).to_be_attached()
    assert set(AWKWARD) <= set(run_card(page, "Session × class × domain").locator("svg text").all_text_contents())
    page.go_back()
    expect(run).to_be_hidden()


def test_a_component_is_followed_through_the_best_runs_views(page):
    page.get_by_role("link", name="Open the run").first.click()
    tree = run_card(page, "Reduction")
    expect(tree.locator(".xtick")).to_contain_text(["#1, from session 1: 11"])
    tsne = run_card(page, "t-SNE")
    expect(tsne.locator(".legendtext")).to_have_text(list(AWKWARD))
    tsne.locator("select").select_option(label="by domain")
    expect(tsne.locator(".legendtext")).to_have_text(["ink", "<i>$x$"])
    tsne.locator("select").select_option(label="class =1+1, by component")
    expect(tsne.locator(".legendtext")).to_have_text(["1", "2"])


def test_users_text_is_not_markup(page):
    expect(page.locator(".summary").first).to_contain_text("grid </script>")
    expect(page.locator(".summary").first).to_contain_text("<b>diverged</b>")
    expect(page.locator("main b")).to_have_count(0)


def test_switching_the_metric_and_saving_the_figure_at_a_columns_width(page):
    panel = card(page, "Sensitivity to memory size", 1)
    panel.locator("select").select_option(label="Components per class")
    expect(panel.locator(".ytitle")).to_have_text("Components per class")
    name, picture = download(page, panel, "SVG")
    assert name.endswith("Components-per-class.svg")
    assert re.match('<svg [^>]*width="312"', picture)
    assert "Components per class" in picture


def test_every_figure_is_drawn(page):
    plots = page.locator("main .plot").all()
    assert len(plots) >= 20
    for plot in plots:
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".cartesianlayer .trace, .hm").first).to_be_attached()


def test_hovering_over_a_mean_shows_it_and_not_the_seed_under_it(page):
    """With δ = 0.5, seed 2 gives just the mean."""
    panel = card(page, "Sensitivity to δ", 1)
    page.mouse.move(*middle(panel.locator(".scatterlayer .trace").nth(1).locator(".point").first))
    expect(panel.locator(".hovertext")).to_contain_text("62.00 ± 4.97 (mean of 3 runs)")
    expect(panel.locator(".legendtext")).to_contain_text(["best", "≈ best"])


def test_a_failed_cell_opens_its_own_run_and_an_empty_one_none(page, full_store):
    panel = card(page, "δ × memory size", 0)
    x, y = middle(panel.locator(".annotation", has_text="failed"))
    area = panel.locator(".nsewdrag").bounding_box()
    page.mouse.move(x - area["width"] / 4, y - area["height"] / 2)
    page.mouse.move(x, y - area["height"] / 2, steps=4)
    expect(panel.locator(".hovertext")).to_contain_text("no result")
    page.mouse.click(x, y - area["height"] / 2)
    assert "#run=" not in page.url
    page.mouse.move(x, y, steps=4)
    expect(panel.locator(".hovertext")).to_contain_text("failed")
    page.mouse.click(x, y, delay=400)
    expect(page.locator("dialog")).to_contain_text(full_store.grid[-1]["run_id"])


def test_bright_is_best_in_every_heat_map_and_the_best_is_framed(page):
    panel = card(page, "δ × memory size", 1)
    for metric, is_reversed in (("Average accuracy", False), ("Forgetting", True)):
        panel.locator("select").select_option(label=metric)
        expect(panel.locator(".legendtext")).to_have_text("best")
        assert panel.locator(".js-plotly-plot").evaluate("plot => plot.data[0].reversescale") == is_reversed


def test_the_intervals_of_two_seeds_do_not_stretch_the_axis(page):
    """They are ±64 and ±76 points."""
    plot = card(page, "Comparison", "ND: accuracy by session").locator(".js-plotly-plot")
    low, high = plot.evaluate("plot => plot.layout.yaxis.range")
    assert 35 < low < 56 < 85 < high < 105


def test_a_drag_straight_down_an_axis_keeps_the_trials_in_that_stretch(page, full_store):
    panel = card(page, "Search", "Parallel coordinates")
    ticks = panel.locator(".annotation")
    expect(ticks).to_contain_text(["0.4", "0.55", "0.7", "0.85", "1"])
    x = middle(panel.locator(".xtick").first)[0]
    top, bottom = (middle(ticks.nth(place))[1] for place in (4, 2))
    page.mouse.move(x, top)
    page.mouse.down()
    page.mouse.move(x, bottom, steps=3)
    page.mouse.up()
    wanted = [str(n) for n, trial in enumerate(full_store.search) if trial["params"]["mixture.delta"] >= 0.7]
    trials = page.locator(".card", has=page.get_by_role("heading", name="Trials"))
    expect(trials.locator("tbody td:first-child")).to_have_text(wanted)
    assert panel.locator(".js-plotly-plot").evaluate("plot => plot.data[0].opacity") < 0.1
    panel.get_by_role("button", name="Clear").click()
    expect(trials.locator("tbody tr")).to_have_count(20)


def test_every_trial_is_listed_with_why_it_was_pruned_and_its_run_names_it(page):
    row = card(page, "Search", "Trials").locator("tbody tr").first
    expect(row).to_contain_text("after session 1: it fell behind")
    row.get_by_role("link").click()
    expect(page.locator("dialog .places")).to_have_text(
        "Trial 0 of the sweep search, pruned after session 1: it fell behind."
    )


def test_an_address_takes_the_start_of_an_id_and_says_when_there_is_no_such_run(page, full_store):
    run_id = full_store.rows[0]["run_id"]
    page.evaluate(f"location.hash = 'run={run_id[:6]}'")
    expect(page.locator("dialog")).to_contain_text(f"Run {run_id}")
    page.evaluate("location.hash = 'run=nope'")
    expect(page.locator("dialog h2")).to_have_text("No run of this report has an id that starts with “nope”")


def test_an_address_that_fits_several_runs_offers_each(page, analysis):
    start, ids = max(group(analysis.runs, lambda run_id: run_id[0]).items(), key=lambda item: len(item[1]))
    page.evaluate(f"location.hash = 'run={start}'")
    run = page.locator("dialog")
    expect(run.locator("h2")).to_have_text(f"{len(ids)} runs of this report have an id that starts with “{start}”")
    assert sorted(run.get_by_role("link").all_text_contents()) == sorted(ids)
    run.get_by_role("link", name=ids[-1]).click()
    expect(run).to_contain_text(f"Run {ids[-1]}")


def test_the_bar_shows_runs_and_18_sweeps_at_1280_pixels(page):
    assert page.viewport_size["width"] == 1280
    links = page.locator("nav div").inner_html()
    page.locator("nav div").evaluate("(box, links) => (box.innerHTML = links.repeat(6))", links)
    for link in page.locator("nav a").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.locator("nav div").evaluate("(box, links) => (box.innerHTML = links)", links)


def test_the_overlay_is_in_sight_in_several_colours_and_can_be_cleared(page):
    runs, overlay = card(page, "Runs", 0), page.locator("#overlay")
    runs.get_by_role("searchbox").fill("delta = 0.7, memory size = 50")
    for place in (0, 1):
        runs.get_by_role("checkbox").nth(place).check()
    expect(overlay.locator(".card").first.locator(".legendtext")).to_have_text(["seed 1", "seed 2"])
    expect(overlay).to_be_in_viewport(ratio=0.95)
    assert overlay.locator(".js-plotly-plot").first.evaluate("p => new Set(p.data.map(t => t.line.color)).size") == 2
    overlay.get_by_role("button", name="Clear").click()
    expect(overlay).to_be_empty()
    expect(runs.get_by_role("checkbox", checked=True)).to_have_count(0)


def test_a_link_to_the_runs_lands_on_them_on_a_dark_phone(browser, report):
    phone = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark", "has_touch": True}
    with opened(browser, report, "#runs", **phone) as (page, _):
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_in_viewport()
        expect(page.locator("nav").get_by_role("link", name="Runs")).to_be_in_viewport(ratio=1)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 390
        box = page.locator("#runs .scroll")
        box.evaluate("box => box.scrollTo(2000, 0)")
        assert box.evaluate("box => box.scrollLeft") > 200
        expect(box.locator("td").first).to_be_in_viewport(ratio=0.9)

        panel = card(page, "Sensitivity to δ", 0)
        expect(panel).to_have_css("background-color", "rgb(26, 32, 41)")
        expect(panel.locator(".main-svg").first).to_have_css("background-color", "rgb(26, 32, 41)")
        assert "rgb(26, 32, 41)" not in download(page, panel, "SVG")[1]
        page.emulate_media(color_scheme="light")
        expect(panel.locator(".main-svg").first).to_have_css("background-color", "rgb(255, 255, 255)")


def printed(page, path):
    """The text of each page."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    page.pdf(path=path, prefer_css_page_size=True)
    return subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True).split("\f")[:-1]


def test_print_has_every_figure_whole_and_every_row_and_column(browser, report, analysis, tmp_path):
    with opened(browser, report) as (page, _):
        text = "".join(pages := printed(page, tmp_path / "all.pdf"))
        with_runs = [
            it for it in pages if any(f"{run_id} finished" in " ".join(it.split()) for run_id in analysis.runs)
        ]
        assert with_runs
        assert all("Status" in it for it in with_runs), "the header, on each page"
        assert page.locator(".for-print:has(.trace, .hm)").count() == page.locator(".plot").count()
        assert all(run_id in text for run_id in analysis.runs)
        assert text.count("Seconds") >= 1, "the last column of the runs"
        assert text.count("Average accuracy (test, %)") >= 5
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
        fits = "it => it.getBoundingClientRect().right <= it.closest('.card').getBoundingClientRect().right + 1"
        assert page.locator(".for-print .main-svg, table").evaluate_all(f"all => all.every({fits})")

        page.emulate_media(media="null")
        page.evaluate("() => { window.print = () => (document.body.dataset.printing = ''); }")
        card(page, "Sensitivity to δ", 0).get_by_role("button", name="PDF").click()
        page.wait_for_selector("body[data-printing]")
        [alone] = printed(page, tmp_path / "one.pdf")
        assert "Final accuracy (test, %)" in alone
        assert "Summary" not in alone
        assert re.search(rb"/MediaBox \[0 0 234(\.\d+)? ", (tmp_path / "one.pdf").read_bytes())


@pytest.mark.stress
def test_views_stay_readable_with_345_long_class_names_in_6_domains(browser, tmp_path):
    classes = tuple(f"a class whose name is rather long, number {number}" for number in range(345))
    store = Store(tmp_path / "store", classes=classes, domains=tuple("uvwxyz"), embedded=1)
    run_id = store.run([70] * 7, {"mixture.enabled": False})
    with opened(browser, dail.report(store.path, tmp_path / "large.html"), f"#run={run_id}") as (page, _):
        for heading in ("Session × class × domain", "Forgetting by class and domain"):
            labels = run_card(page, heading).locator(".ytick text")
            expect(labels).to_have_count(345)
            first, second = (labels.nth(place).bounding_box() for place in (0, 1))
            assert abs(first["y"] - second["y"]) >= first["height"]
            assert first["x"] >= run_card(page, heading).bounding_box()["x"]
        expect(run_card(page, "t-SNE")).to_contain_text("too many for a legend")


def test_20_long_names_fit_the_legend_and_12_domains_have_a_view(browser, tmp_path):
    classes = tuple(f"a class whose name is rather long, number {number}" for number in range(20))
    domains = ("a, b", *"cdefghijklm")
    store = Store(tmp_path / "store", classes=classes, domains=domains, embedded=1)
    run_id = store.run([70] * 12, {"mixture.enabled": False, "data.domain_order": domains})
    report, allowed = dail.report(store.path, tmp_path / "long.html"), ["clipboard-read", "clipboard-write"]
    with opened(browser, report, f"#run={run_id}", permissions=allowed) as (page, _):
        curves = run_card(page, "Accuracy by session")
        curves.locator("select").select_option(label="in each of 12 domains")
        expect(curves.locator(".ytick text")).to_have_text(list(domains)[::-1])
        tsne = run_card(page, "t-SNE")
        expect(tsne.locator(".legendtext")).to_have_count(20)
        for entry in tsne.locator(".legendtext").all():
            expect(entry).to_be_in_viewport(ratio=0.9)

        page.get_by_role("button", name="Copy").click()
        expect(page.locator("dialog")).to_contain_text("Copied.")
        words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        [order] = (word.partition("=")[2] for word in words if word.startswith("--data.domain_order"))
        assert tuple(parse_flag("data.domain_order", order)) == domains


def test_watch_follows_a_sweep_keeps_the_readers_filter_and_ends_with_it(browser, store, tmp_path, monkeypatch):
    monkeypatch.setattr("dail.reporting.SECONDS_BETWEEN_LOOKS", 2)
    trials, report = [store.trial({"memory.size": 5}, [50])], tmp_path / "live.html"
    store.sweep("live", "grid", trials, status="running")
    watcher = threading.Thread(target=dail.report, args=(store.path, report), kwargs={"watch": True}, daemon=True)
    watcher.start()
    while watcher.is_alive() and not report.exists():
        watcher.join(0.1)
    with opened(browser, report) as (page, _):
        expect(page.locator("header")).to_contain_text("following the store")
        page.keyboard.press("Shift")
        page.locator("#runs").get_by_role("searchbox").fill("avg > 60")
        store.sweep("live", "grid", [*trials, store.trial({"memory.size": 6}, [70])])
        for head in ("sweeps", "trials"):
            delete_record(store.files, head, versions(store.files, head)["s1"][0])
        watcher.join(60)
        assert not watcher.is_alive()
        expect(page.locator("header")).not_to_contain_text("following the store")
        expect(page.locator("#runs .tally")).to_contain_text("1 of 2 rows")


@pytest.mark.parametrize(("kind", "role"), [("grid", "point"), ("search", "trial"), ("sobol", "point")])
@pytest.mark.parametrize("status", ["running", "failed"])
def test_a_sweep_without_a_finished_run_gets_a_report(store, tmp_path, kind, role, status):
    queued = {"run_id": "later", "role": role, "status": "queued", "params": {"memory.size": 9, "mixture.m": 2}}
    begun = store.trial({"memory.size": 5, "mixture.m": 3}, [], status=status, role=role)
    store.sweep("young", kind, [begun, queued], status="running")
    text = dail.report(store.path, tmp_path / "report.html").read_text()
    assert re.search("0 of 2 (runs|trials) finished", text)
    assert "1 queued" in text


def test_the_command_writes_figures_for_print(store, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    store.sweep("δ", "search", [store.trial({"mixture.m": 2}, [60], role="trial", curve=[60], values=[60])])
    dail.report(store.path, tmp_path / "report.html", figures=tmp_path / "figures")
    picture = tmp_path / "figures" / "delta-search-history.svg"
    assert re.match('<svg [^>]*width="312".*Average accuracy', picture.read_text())
    assert re.search(rb"/MediaBox \[0 0 23[45](\.\d+)? ", picture.with_suffix(".pdf").read_bytes())

"""The report's tables in a real browser: the keyboard, the filter and exports."""

import csv
import io
import operator
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import dail
from dail_analysis.page.panels import table_view
from dail_analysis.tables import Column, Row, Table
from tests.analysis.browser import card, download, opened


@pytest.fixture
def runs(page):
    found = card(page, "Runs", 0)
    found.get_by_role("searchbox").fill("")
    return found


def test_runs_are_filtered_sorted_and_exported(page, runs):
    runs.get_by_role("searchbox").fill("finished, delta = 0.7, memory size=200, avg > 80")
    runs.get_by_role("button", name="Avg", exact=True).click()
    expect(runs.locator("tbody tr")).to_have_count(4)
    _, text = download(page, runs, "CSV")
    assert text.startswith("\ufeffRun,")
    exported = list(csv.DictReader(io.StringIO(text)))
    assert [(row["Avg"], row["evaluate"]) for row in exported] == [(avg, "test") for avg in ("86", "86", "83", "81")]
    for label, cell in (("LaTeX", " & finished & "), ("Markdown", "| finished ")):
        _, text = download(page, runs, label)
        assert text.count(cell) == 4
        assert "4 of 47 rows. Measured on test images. E-step: anchored." in text
        assert "validation" not in text

    runs.get_by_role("searchbox").fill("failed")
    runs.get_by_role("cell", name="failed").click()
    expect(page.locator("dialog pre.error")).to_have_text("<b>diverged</b>")


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("sweep = grid </script>, mixture.delta != 0.5, size < 100, finished", 6),
        ("avg > 84%", 3),
        ("average_accuracy ≥ 85", 3),
        ('"w/ ours", on = test, sweep = rows', 4),
    ],
)
def test_the_filter_takes_names_and_values_as_people_write_them(runs, query, rows):
    runs.get_by_role("searchbox").fill(query)
    expect(runs.locator("tbody tr")).to_have_count(rows)


def test_the_filter_takes_a_number_as_shown_says_what_it_cannot_read_and_outlasts_the_view(runs, full_store):
    search, trial = runs.get_by_role("searchbox"), full_store.search[3]
    search.fill(f"delta = {trial['params']['mixture.delta']:.6g}")
    runs.locator("select").select_option(label="All metrics")
    expect(runs.locator("tbody td:first-child")).to_have_text([trial["run_id"]])
    for query, message in {
        "speed > 3": "“speed” is no column",
        "avg > high": "not a number",
        "zzz": "none matches",
    }.items():
        search.fill(query)
        expect(runs).to_contain_text(message)


def test_a_run_of_two_sweeps_belongs_to_both(browser, store, tmp_path):
    shared, own = (store.trial({"memory.size": size}, [50]) for size in (5, 6))
    store.sweep("heat", "grid", [shared])
    store.sweep("cold", "grid", [shared, own])
    with opened(browser, dail.report(store.path, tmp_path / "report.html")) as (page, _):
        for query, wanted in {"sweep != heat": own, "sweep = heat": shared}.items():
            page.locator("#runs").get_by_role("searchbox").fill(query)
            expect(page.locator("#runs tbody td:first-child")).to_have_text([wanted["run_id"]])


def test_the_keyboard_reaches_every_cells_run_and_keeps_its_other_keys(page, runs, full_store):
    table = card(page, "Sensitivity to δ", 4)
    table.get_by_role("link", name="78.00 ± 7.45").focus()
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("83.00 ± 7.45")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text(full_store.grid[9]["run_id"])
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text("83.00 ± 7.45")

    page.evaluate("addEventListener('keydown', (event) => (window.cancelled ||= event.defaultPrevented))")
    runs.get_by_role("checkbox").first.focus()
    for key in ("Space", "Space", "Control+f", "PageDown"):
        page.keyboard.press(key)
    page.wait_for_function("() => document.querySelector('#runs .scroll').scrollTop > 100")
    assert page.evaluate("window.cancelled") is False


def test_the_sensitivity_table_is_the_papers_and_each_metric_has_its_own_file(page):
    table = card(page, "Sensitivity to δ", 4)
    expect(table.locator(".groups th")).to_have_text(["", "δ = 0.5", "δ = 0.7 (base)", "δ = 0.9", "δ = 1.1"])
    first, text = download(page, table, "LaTeX")
    assert r"\multicolumn{2}{c}{$\delta$ = 0.9}" in text
    table.locator("select").select_option(label="Forgetting")
    second, text = download(page, table, "LaTeX")
    assert first != second
    assert all(part in text for part in ("Forgetting: in points.", "Bold: ", r"-forgetting}"))


def test_paired_differences_show_every_split_for_any_metric_and_reference(page):
    panel = card(page, "Comparison", "Paired differences")
    panel.get_by_label("Paired differences view").select_option(label="Forgetting")
    panel.get_by_label("Paired differences reference").select_option(label="from DER w/ ours")
    expect(panel.locator("th")).to_contain_text(["Minus", "Forgetting"])
    expect(panel.locator("tbody td:nth-child(3)")).to_have_text(["DER w/ ours"] * 2)
    expect(panel.locator(".scroll")).to_have_css("max-height", "none")


@pytest.fixture(scope="module")
def filtered(browser):
    """Gives the places of the rows that the page's filter keeps, and its messages."""
    page = browser.new_page()
    page.add_script_tag(content=files("dail_analysis.page").joinpath("assets/filter.js").read_text(encoding="utf-8"))
    script = """([query, table]) => {
        const { keeps, problems } = rowFilter(query, table);
        return [table.rows.flatMap((row, place) => (keeps(row) ? [place] : [])), problems];
    }"""

    def apply(query, cells):
        columns = [Column("Avg", 2, key="average_accuracy"), Column("Method")]
        view = table_view(Table("t", columns, list(map(Row, cells))))
        rows = [row | {"parts": list(map(list, row["parts"]))} for row in view["rows"]]
        return page.evaluate(script, [query, {"columns": view["columns"], "rows": rows}])

    return apply


SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, "≥": operator.ge}
NUMBERS = st.integers(-8, 8).map(lambda quarters: quarters / 4)
PIECES = st.sampled_from([*SIGNS, *',"“ %.-e(\\', "avg", "method", "1", "__proto__", "constructor", "δ"]) | st.text()
QUERIES = st.lists(PIECES, max_size=10).map("".join)
ROWS = [[1.0, "a, b"], [None, "δ = 1"], [-2.5, "constructor"]]


@given(st.lists(NUMBERS, max_size=8), st.lists(st.tuples(st.sampled_from(list(SIGNS)), NUMBERS), max_size=3))
def test_conditions_keep_the_rows_for_which_all_of_them_hold(filtered, values, conditions):
    query = ", ".join(f"AVG {sign}{number}%" for sign, number in conditions)
    wanted = [place for place, it in enumerate(values) if all(SIGNS[sign](it, number) for sign, number in conditions)]
    assert filtered(query, [[value, "x"] for value in values]) == [wanted, []]


def check_any_text(filtered, query):
    kept, _ = filtered(query, ROWS)
    assert filtered(f"avg > 0, {query}", ROWS)[0] == [place for place in kept if place == 0]


@given(QUERIES)
def test_no_text_breaks_the_filter_or_another_condition(filtered, query):
    check_any_text(filtered, query)


@pytest.mark.stress
@settings(max_examples=5000)
@given(QUERIES)
def test_fuzzing_the_filter(filtered, query):
    check_any_text(filtered, query)

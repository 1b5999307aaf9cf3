import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness

from dail_analysis import Analysis
from dail_analysis.cells import Cells
from dail_analysis.figures.dendrogram import dendrogram
from dail_analysis.figures.pairs import forgetting_map, matrix
from dail_analysis.page.sections import chapter
from dail_analysis.search import Search
from dail_analysis.tsne import tsne
from tests.analysis.stores import add_search
from tests.analysis.summaries import said


@pytest.fixture
def run(full_store):
    return full_store.grid[0]["run_id"]


def test_sensitivity_shows_seeds_means_and_the_base(analysis):
    figure = analysis.sensitivity("mixture.delta")
    seeds, means = figure.select_traces({"name": "memory size = 200"})
    assert seeds.y == (70, 72, 74, 80, 83, 86, 81, 80, 85)
    assert (means.x, means.y) == ((0.5, 0.7, 0.9), (72, 83, 82))
    assert means.error_y.array == pytest.approx((4.968, 7.452, 6.572), abs=1e-3)
    assert next(figure.select_traces({"name": "best"})).x == (0.7, 0.7)
    assert next(figure.select_traces({"name": "≈ best"})).x == (0.9, 0.9)
    assert figure.layout.shapes[0].x0 == 0.7
    assert figure.layout.yaxis.title.text == "Average accuracy (test, %)"
    assert analysis.sensitivity("mixture.delta", "components_per_class").data[1].y == (6, 4.4, 2.8, None)


def test_the_band_covers_only_the_unbroken_range_around_the_best(store):
    """Paired with 52, size 50 is -0.5 ± 6.4, 51 is -10 ± 0, and 53 is -0.5 ± 19.1."""
    results = {50: (80, 81), 51: (70, 72), 52: (80, 82), 53: (81, 80)}
    trials = [store.trial({"memory.size": m}, [v], seed) for m in results for seed, v in enumerate(results[m])]
    store.sweep("grid", "grid", trials)
    figure = Analysis(store.path).sensitivity("memory.size")
    assert next(figure.select_traces({"name": "≈ best"})).x == (50, 53)
    assert [(shape.x0, shape.x1) for shape in figure.layout.shapes] == [(52, 53)]


def test_accuracy_by_session_for_each_value_of_a_setting(analysis):
    curves = analysis.accuracy_by_session(setting="mixture.delta").data
    assert [(it.name, it.y) for it in curves] == [("δ = 0.5", (77, 67)), ("δ = 0.7", (88, 78)), ("δ = 0.9", (87, 77))]


def test_heat_map(analysis):
    [cells] = analysis.heat_map("mixture.delta", "memory.size", "final_accuracy").data
    assert (cells.y, cells.z) == (("50", "200"), ([57, 68, 67, None], [67, 78, 77, None]))


def test_comparison_and_its_curves(analysis):
    assert [trace.x for trace in analysis.comparison("NC").data] == [(65, 75), (70,), (74, 86), (80,)]
    plain, ours = analysis.accuracy_by_session("ND").data
    assert (plain.y, ours.y) == ((69, 61), (79, 71))
    assert plain.error_y.array == pytest.approx([5 * 12.7062] * 2, abs=1e-3)
    assert (plain.line.color, plain.line.dash, ours.line.dash) == (ours.line.color, "dash", "solid")


def test_one_runs_cells(analysis, run):
    [matrix] = analysis.matrix(run).data
    assert matrix.z == ([95, 90, 85, None, None, None], [90, 85, 80, 90, 85, 80])
    assert matrix.x[1][:3] == ["&lt;/script&gt;&lt;b&gt;", "=1+1", "a_b&amp;c"]
    assert [(bars.name, bars.y) for bars in analysis.memory(run).data] == [
        ("ink", (3, 3)),
        ("&lt;i&gt;&#36;x&#36;", (0, 6)),
    ]
    assert [trace.y for trace in analysis.accuracy(run).data] == [(65, 55), (90, 85), (None, 85)]


def test_one_runs_training(analysis, run):
    assert analysis.forgetting(run).data[0].y == (None, 10)
    assert [bars.y for bars in analysis.components(run).data] == [(12, 12), (6, 6)]
    assert analysis.losses(run).data[-1].y == (0.01, 0.02, 0.03, None, 0.01, 0.02, 0.03)
    assert analysis.dendrogram(run, "=1+1", 1).layout.shapes[0].y0 == 0.5
    assert analysis.overlay(run[:6]).data[0].y == (65, 55)


def test_the_dendrogram_is_cut_below_delta(analysis, run):
    figure = dendrogram(analysis.runs[run], pa.table({"left": [0, 1], "right": [2, 3], "distance": [0.2, 0.5]}))
    merged, apart = figure["data"]
    assert (merged["x"], merged["y"]) == ([2, 2, 3, 3, None], [0, 0.2, 0.2, 0, None])
    assert (apart["x"], apart["y"]) == ([1, 1, 2.5, 2.5, None], [0, 0.5, 0.5, 0.2, None])
    assert figure["layout"]["xaxis"]["title"]["text"] == "3 components in use, reduced to 2"


def test_tsne_has_every_image_and_repeats(analysis, run):
    first = analysis.tsne(run, "domain")
    assert [len(trace.x) for trace in first.data] == [12, 12, 12]
    assert analysis.tsne(run, "domain") == first


def test_tsne_keeps_neighbours_as_well_as_scikit_learns():
    digits = load_digits().data[:150].astype(np.float32)
    theirs = TSNE(max_iter=400, init="pca", random_state=0).fit_transform(digits)
    assert trustworthiness(digits, tsne(digits)) > trustworthiness(digits, theirs) - 0.005


@pytest.mark.parametrize("rows", [[[1, 1]], [[0, 0], [1e-20, 0]], [[0, 0], [1e20, 1], [0, 1]], [[0, 0], [np.nan, 1]]])
def test_tsne_places_the_features_of_a_collapsed_or_diverged_model(rows):
    assert np.isfinite(tsne(np.array(rows * 20, np.float32))).all()


def test_a_search_is_judged_by_its_finished_trials(store):
    values = [trial["values"][0] for trial in add_search(store, 40)[1:]]
    analysis = Analysis(store.path)
    best_so_far, trials, pruned = analysis.history().data
    assert (list(trials.y), best_so_far.y[-1]) == (values, max(values))
    assert pruned.x == (0,)
    assert analysis.slice("mixture.eta").layout.xaxis.type == "log"
    assert "validation" in analysis.slice("mixture.eta").layout.yaxis.title.text
    surface, _ = analysis.contour("mixture.delta", "mixture.eta").data
    assert min(values) <= min(z for row in surface.z for z in row if z) <= max(values)
    assert len({run for trace in analysis.parallel_coordinates().data for run in trace.customdata}) == 40
    assert analysis.pruning_curves().data[0].y == (99, None)


def test_the_pareto_front_holds_the_unbeaten_trials(analysis, full_store):
    points = [trial["values"] for trial in full_store.search[1:]]
    unbeaten = [(size, value) for value, size in points if not any(v > value and s <= size for v, s in points)]
    front = analysis.pareto_front().data[1]
    assert list(zip(front.x, front.y, strict=True)) == sorted(unbeaten)
    assert len(Search(analysis.find_sweeps("search")[0]).pareto_front) < len(points)


def test_the_summary_is_computed(analysis):
    what, best, delta, memory, failed = said(analysis)
    assert "18 of 19 runs finished" in what
    assert best == (
        "DER w/ ours (δ = 0.7, memory size = 200). Average test accuracy 83.00 ± 7.45%, final 78.00 ± 7.45% (3 seeds)."
    )
    assert delta == (
        "δ (with memory size = 200): 0.7 is best, as in the base. Shown to be worse: 0.5, by 11.00 points. "
        "Cannot be told from the best: 0.9."
    )
    assert "Shown to be worse: 50, by 10.00 points" in memory
    assert failed == "1 run (δ = 1.1, memory size = 50): <b>diverged</b>"
    assert said(analysis, "search")[-1] == "1 pruned."


def test_the_summary_of_single_runs_leaves_out_what_follows_from_the_method(store):
    for mixture, lr, value in ((True, 0.1, 70), (True, 0.2, 60), (False, 0.1, 50), (False, 0.2, 52)):
        store.run([value], {"mixture.enabled": mixture, "train.lr": lr})
    run, best, effect, doubt = said(Analysis(store.path))
    assert run.startswith("Runs that differ in train.lr. ")
    assert best.startswith("DER w/ ours (train.lr = 0.1). ")
    assert effect.startswith("train.lr (with DER w/ ours): 0.1 is best. Its values span 10.00 points.")
    assert effect.endswith("it spans 2.00 to 10.00 points.")
    assert "only one seed" in doubt


@pytest.mark.parametrize(
    ("delta", "conclusion"),
    [(0.5, "The winner minus the base: +10.00 ± 12.71 points, which may be noise."), (0.7, "No trial beat the base.")],
)
def test_the_summary_of_a_search_weighs_its_winner_against_the_base(store, delta, conclusion):
    trial = store.trial({"mixture.delta": delta}, [90], fixed={"evaluate": "validation"}, role="trial", values=[90])
    results = {0.5: (69, 81), 0.7: (60, 70)}
    retrained = [
        store.trial({"mixture.delta": own}, [value], seed, role=role)
        for role, own in (("winner", delta), ("base", 0.7))
        for seed, value in enumerate(results[own])
    ]
    store.sweep("s", "search", [trial, *retrained], objectives={"average_accuracy": "max"})
    text = " ".join(said(Analysis(store.path)))
    assert "Accuracy is on validation images. 1 of 1 trial finished." in text
    assert conclusion in text
    assert "+0.00" not in text


def test_a_component_keeps_its_number_and_colour_though_the_store_renumbers_it(analysis, run):
    def leaves(session):
        figure = analysis.dendrogram(run, "=1+1", session)
        return list(figure.layout.xaxis.ticktext), {it.name: it.marker.color for it in figure.data[2:]}

    (first, colours), (second, later_colours) = leaves(1), leaves(2)
    assert first == ["new: 10", "new: 11", "new: 12", "new: 13"]
    assert second == ["#2, from session 1: 10", "#1, from session 1: 11", "new: 12", "new: 13"]
    assert colours == later_colours
    # The made-up images of the first domain are in the store's component 0, which is #2 and then #1.
    alone = analysis.tsne(run, "component", "=1+1").data
    assert [(it.name, it.marker.color) for it in alone if it.name][:2] == [("2", colours["#2"]), ("1", colours["#1"])]


def test_forgetting_by_class_and_domain(analysis, run):
    counts = {"session": [1, 1, 2, 2, 3, 3, 3], "class": [*"abababb"], "domain": [*"xxxxxxy"]}
    counts |= {"correct": [9, 5, 8, 9, 7, 4, 6], "test_images": [10] * 7, "exemplars": [0] * 7}
    [drawn] = forgetting_map(analysis.runs[run], Cells.of(pa.table(counts)))["data"]
    assert (drawn["y"], drawn["x"], drawn["z"]) == (["b", "a"], ["x", "y"], [[50, None], [20, None]])


def test_accuracy_is_plotted_against_arithmetic(store):
    runs = {10: (60, 1e12), 20: (70, 4e12), 30: (65, 9e12), 40: (80, 50e12)}
    trials = [store.trial({"memory.size": size}, [it], columns={"flops": flops}) for size, (it, flops) in runs.items()]
    store.sweep("costs", "grid", trials)
    figure = Analysis(store.path).accuracy_against_cost()
    front, points = figure.data
    assert (points.x, front.x, front.y) == ((1, 4, 9, 50), (1, 4, 50), (60, 70, 80))
    assert (figure.layout.xaxis.type, figure.layout.xaxis.title.text) == ("log", "Arithmetic (TFLOP)")


@pytest.mark.parametrize(("flops", "is_shown"), [(1.001e12, False), (2e12, True)])
def test_the_page_plots_against_arithmetic_only_where_that_differs(store, flops, is_shown):
    costs = {10: 1e12, 20: flops}
    store.sweep("costs", "grid", [store.trial({"memory.size": n}, [60], columns={"flops": costs[n]}) for n in costs])
    analysis = Analysis(store.path)
    titles = [section.title for section in chapter(analysis, analysis.sweeps[0]).sections]
    assert ("Accuracy against arithmetic" in titles) == is_shown


def test_the_matrix_lists_classes_in_one_order_under_every_domain(analysis, run):
    """Plotly misplaces a heat map's columns otherwise. Class a is missing from the first domain."""
    pairs = {"class": ["c", "a", "b", "b"], "domain": ["x", "y", "x", "y"]}
    counts = {"session": [1] * 4, "correct": [1, 2, 3, 4], "test_images": [10] * 4, "exemplars": [0] * 4}
    [drawn] = matrix(analysis.runs[run], Cells.of(pa.table(pairs | counts)))["data"]
    assert (drawn["x"], drawn["z"]) == ([["x", "x", "y", "y"], ["c", "b", "b", "a"]], [[10, 30, 40, 20]])

"""What is said to matter, on made-up results whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import conclusions
from dail_analysis import Analysis
from dail_analysis.importance import importance
from dail_analysis.interactions import sobol_indices
from dail_analysis.samples import Sample
from dail_analysis.sweeps import Sweep
from dail_analysis.trial_tables import importance_table
from tests.analysis.summaries import said
from tests.spaces.helpers import scripted_sweep, tiny

WEAK, STRONG = conclusions.SCENARIOS.values()


def test_a_few_simulated_searches_conclude_rightly():
    """Rates of 5% and 90% allow 2 of 12 and 19 of 24 by chance. The stress test below holds them to the rates."""
    found = conclusions.rates(STRONG, range(4))
    assert found["ranked first"] == found["said to matter"] == 1
    assert found["no effect, said to matter"] <= 2 / 12
    assert found["interval holds"] >= 19 / 24
    assert 0.1 < found["trials pruned"] < 2 / 3


@pytest.mark.stress
@pytest.mark.parametrize("effects", [WEAK, STRONG])
def test_200_simulated_searches_conclude_rightly(effects):
    found = conclusions.rates(effects, range(200))
    assert found["ranked first"] >= 0.95
    assert found["said to matter"] >= 0.9
    assert found["no effect, said to matter"] <= 0.05
    assert found["interval holds"] >= 0.9
    assert found["a real effect, said to be none"] <= 0.05


def searched(store, accuracy):
    random = np.random.default_rng(0)

    def sessions(settings):
        found = accuracy({name: conclusions.place(name, settings[name]) for name in conclusions.RANGES})
        return None if found is None else list(np.array(found) + random.normal(0, 0.3))

    return conclusions.search(store.files, 1, sessions)


def test_a_setting_whose_bad_values_are_all_pruned_comes_first(store):
    search = searched(store, lambda at: [80 - 34 * (1 - at["train.lr"]) ** 3 + 0.2 * at["mixture.beta"]] * 5)
    found = search.importance
    assert len(search.finished) >= 10
    assert min(trial.params["train.lr"] for trial in search.finished) > 0.001
    assert (found.effects[0].setting, found.effects[0].points) == ("train.lr", pytest.approx(34, abs=2))
    assert [found.verdict(effect) for effect in found.effects] == ["matters"] + ["no effect"] * 5


def test_where_noise_hides_the_effects_the_table_asks_for_trials_that_cover_the_ranges(store):
    random = np.random.default_rng(0)
    table = importance_table(searched(store, lambda at: [70 + random.normal(0, 2)] * 5))
    assert {row["Verdict"] for row in table.records()} == {"cannot tell"}
    assert "run --trials 60" in table.render()

    longer = conclusions.search(store.files, 1, lambda it: [70 + 20 * it["mixture.delta"]] * 5, trials=60)
    places = np.array([conclusions.place("mixture.delta", it.params["mixture.delta"]) for it in longer.trials[30:]])
    assert np.histogram(places[::2], 4, (0, 1))[0].min() >= 3
    assert np.median(places[1::2]) > 0.8


def test_an_effect_that_starts_after_the_pruning_is_found_too(store):
    def late(at):
        return [60 + 20 * at["train.lr"] + 20 * at["mixture.delta"] * (session > 2) for session in range(1, 6)]

    effects = searched(store, late).importance.effects
    assert {it.setting: it.sessions for it in effects if it.matters} == {"train.lr": 2, "mixture.delta": 5}


def test_failures_count_against_their_setting(store):
    search = searched(store, lambda at: None if at["train.lr"] > 0.6 else [70] * 5)
    first, *others = search.importance.effects
    assert (first.setting, search.importance.verdict(first)) == ("train.lr", "makes runs fail")
    assert not any(effect.matters for effect in others)


def test_the_importance_table_of_a_stored_search_says_what_is_known_and_what_to_run(tmp_path):
    axes = {"mixture.delta": {"low": 0.2, "high": 1.2}, "mixture.priors": ["equal", "counted"]}

    def score(stage):
        return 40 + 10 * stage.settings.mixture.delta + stage.settings.seed

    space = tiny(seeds=[1, 2], search=axes)
    space["set"] = space["set"] | {"data.sessions": 2}
    scripted_sweep(space, tmp_path, score, trials=3)
    assert {(row["matters"], row["verdict"]) for row in Analysis(tmp_path).importance_table()} == {
        (False, "cannot tell")
    }
    assert "Run --trials 30" in said(Analysis(tmp_path))[-1]

    scripted_sweep(space, tmp_path, score, trials=8)
    delta, priors = Analysis(tmp_path).importance_table()
    assert (delta["setting"], delta["matters"], priors["matters"], priors["low"]) == ("mixture.delta", True, False, 0)
    assert delta["low"] <= 10 <= delta["high"] < 11
    assert delta["seed_noise"] == pytest.approx(0.5**0.5)


def ishigami(x):
    return np.sin(x[0]) + 7 * np.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * np.sin(x[0])


def sample_of(function, count):
    points = (2 * stats.qmc.Sobol(3, seed=0).random(count) - 1) * np.pi
    space = {name: {"low": -np.pi, "high": np.pi} for name in "abc"}
    sweep = Sweep("id", "name", "sobol", "finished", list("abc"), [], count, [], space=space)
    return Sample(sweep, [dict(zip("abc", point, strict=True)) for point in points], function(points.T))


def test_sobol_indices_from_128_runs_agree_with_scipys_from_80_000():
    ours = sobol_indices(sample_of(ishigami, 128))
    theirs = stats.sobol_indices(func=ishigami, n=2**14, dists=[stats.uniform(-np.pi, 2 * np.pi)] * 3, rng=0)
    assert ours.is_trusted
    assert [ours.shares[name,].mean for name in "abc"] == pytest.approx(theirs.first_order, abs=0.04)
    assert list(ours.totals.values()) == pytest.approx(theirs.total_order, abs=0.04)
    assert [names for names, share in ours.shares.items() if len(names) == 2 and share.mean > 0.01] == [("a", "c")]


def test_an_interaction_does_not_pass_for_an_effect_of_a_third_setting():
    sample = sample_of(lambda x: 5 * np.sin(x[0] / 2) + x[1] * x[2], 64)
    found = importance({1: sample}, replace(sample, values=np.zeros(64)))
    assert (found.effects[0].setting, found.effects[0].points) == ("a", pytest.approx(10, abs=0.3))
    assert list(map(found.verdict, found.effects)) == ["matters", "only with another", "only with another"]


def test_a_surrogate_that_cannot_predict_held_out_runs_is_not_trusted():
    assert not sobol_indices(sample_of(lambda x: x[0] * x[1] * x[2], 64)).is_trusted


def test_a_sobol_sweep_names_an_interaction(tmp_path):
    space = tiny(sobol={"trials": 32, "mixture.delta": {"low": 0, "high": 2}, "memory.size": {"low": 10, "high": 50}})
    space["set"] = space["set"] | {"data.sessions": 1}
    scripted_sweep(space, tmp_path, lambda it: 50 + (it.settings.mixture.delta - 1) * (it.settings.memory.size - 30))
    analysis = Analysis(tmp_path)
    first = analysis.sobol_table().records()[0]
    assert (first["Setting"], first["Share"]) == ("δ × memory size", pytest.approx(100, abs=5))
    assert any(text.startswith("Interactions: δ × memory size") for text in said(analysis))


def grid(store, setting, results, **fixed):
    """None is a seed that failed."""
    return [
        store.trial({setting: value, **fixed}, [result or 1], seed, "finished" if result else "failed")
        for value, own in results.items()
        for seed, result in enumerate(own)
    ]


def test_a_value_that_failed_on_some_seeds_is_marked_and_never_best(store):
    results = {0.01: [60, 61, 62, 63, 64], 0.1: [90, None, 92, None, None], 1.0: [None] * 5}
    store.sweep("rates", "grid", grid(store, "train.lr", results))
    analysis = Analysis(store.path)
    table = analysis.sensitivity_table("train.lr")
    assert [(row[2], row[-1]) for row in table.texts] == [
        ("62.00 ± 1.96", "best"),
        ("91.00 (3 of 5 failed)", "base, failed"),
        ("failed", "failed"),
    ]
    assert "3 of 5 failed" in analysis.sensitivity_table("train.lr", layout="columns").render("latex")
    assert "train.lr = 0.01" in said(analysis)[1]
    assert "Runs failed with 0.1 and 1." in said(analysis)[2]
    figure = analysis.sensitivity("train.lr")
    assert (figure.data[1].y, next(figure.select_traces({"name": "failed"})).x) == ((62, None, None), (0.1, 1))


def test_a_method_that_failed_is_marked_and_never_best(store):
    store.sweep("methods", "grid", grid(store, "method.name", {"der": [60, 61], "ucir": [90, None], "replay": [None]}))
    analysis = Analysis(store.path)
    assert [(row.cells[0], bool(row.best)) for row in analysis.comparison_table().rows] == [
        ("DER w/ ours", True),
        ("UCIR w/ ours", False),
        ("Replay w/ ours", False),
    ]
    assert {row["Verdict"] for row in analysis.difference_table().records()} == {"runs failed"}
    assert "Replay w/ ours: failed" in analysis.comparison().layout.yaxis.categoryarray


def test_what_matters_speaks_of_each_split(store):
    results = {"NC": {False: [80, 82], True: [82, 81.5]}, "ND": {False: [50, 51], True: [80, 81.1]}}
    trials = [it for split in results for it in grid(store, "mixture.enabled", results[split], **{"data.split": split})]
    store.sweep("splits", "grid", trials)
    first, second = (text for text in said(Analysis(store.path)) if text.startswith("mixture.enabled"))
    assert "ND" in first
    assert "Shown to be worse: false, by 30.05 points" in first
    assert "NC" in second
    assert "Cannot be told from the best: false" in second


def test_what_matters_weighs_the_best_against_the_base_and_names_only_what_is_shown(store):
    results = {5: [80, 81, 82], 30: [78, 79.1, 79.9], 60: [70, 85, 76]}
    store.sweep("m", "vary", grid(store, "mixture.m", results))
    assert said(Analysis(store.path))[2] == (
        "m: 5 is best, and against the base's 30 it gives +2.00 ± 0.25 points. "
        "Shown to be worse: 30, by 2.00 points. Cannot be told from the best: 60."
    )


@pytest.mark.parametrize(
    ("third", "conclusion"),
    [
        ([70.1, 79.9, 90.0], "β has no effect: no two of its values differ by more than 0.50 points."),
        ([72, 78, 90], "Cannot be told from the best"),
        ([70.1], "only one seed"),
        ([70.1, 79.9, None], "Runs failed with 10"),
    ],
)
def test_a_grid_says_no_effect_only_where_every_paired_interval_is_within_a_point(store, third, conclusion):
    store.sweep("β", "vary", grid(store, "mixture.beta", {0.1: [69.9, 80.1, 90.0], 1.0: [70, 80, 90], 10.0: third}))
    text = " ".join(said(Analysis(store.path)))
    assert conclusion in text
    assert ("no effect" in text) == ("no effect" in conclusion)


@pytest.mark.parametrize("as_grid", [True, False])
def test_orders_are_repeats_and_differences_are_paired_by_them(store, as_grid):
    """Order 3 is 20 points harder. The mixture's gains average 2 on it and 4 on order 1."""
    gains = {(3, 1): 1, (3, 2): 3, (1, 1): 4, (1, 2): 4}
    trials = [
        store.trial(
            {"mixture.enabled": on} | ({"data.order_seed": order} if as_grid else {}),
            [80 - 10 * order + seed + on * gain],
            seed,
            fixed={"data.order_seed": order},
            columns={"split": f"order {order}"},
        )
        for on in (False, True)
        for (order, seed), gain in gains.items()
    ]
    store.sweep("orders", "grid", trials, orders=None if as_grid else [3, 1])
    analysis = Analysis(store.path)
    table = analysis.comparison_table()
    assert [(it["Method"], it["ND Avg"], it["Runs"]) for it in table.records()] == [
        ("DER", 61.5, 4),
        ("DER w/ ours", 64.5, 4),
    ]
    assert "over the orders 1 and 3" in table.notes[0]
    [gap] = analysis.difference_table().records()
    assert (gap["Avg"], gap["Avg ci95"], gap["Pairs"]) == (3, pytest.approx(12.7062, abs=1e-4), 4)
    assert "--data.order_seed=3" in analysis.command(trials[0]["run_id"])


def test_single_runs_on_other_orders_stay_apart_under_their_orders_seed(store):
    for order in (3, 1):
        store.run([50], {"data.order_seed": order}, split=f"order {order}")
    titles = [column.title for column in Analysis(store.path).comparison_table().columns]
    assert [title for title in titles if title.endswith("Avg")] == ["ND (order = 3) Avg", "ND (order = 1) Avg"]


def test_a_tuned_comparison_tables_the_winners_and_what_was_chosen(tmp_path):
    rows = [{"label": "ours", "search": {"mixture.delta": [0.7, 0.9]}}, {"label": "plain", "mixture.enabled": False}]
    space = tiny(name="fair", seeds=[1, 2], rows=rows)
    space["set"] = space["set"] | {"data.sessions": 2}
    scripted_sweep(space, tmp_path, lambda it: 50 + 10 * getattr(it.settings.mixture, "delta", 0))
    compared, _, chosen, *_ = Analysis(tmp_path).tables("fair")
    assert [(row["Method"], row["ND Avg"]) for row in compared.records()] == [("ours", 59), ("plain", 50)]
    assert [(row["Method"], row["Trials"], row["δ"]) for row in chosen.records()] == [("ours", 2, 0.9)]

import json
import tomllib
from collections import Counter
from pathlib import Path

import optuna
import optuna_dashboard
import pytest

import dail
from dail_core.config import load_layer, resolve
from dail_core.errors import Diverged
from tests.spaces.helpers import scripted_sweep, tiny
from tests.support import TINY
from tune_spaces.dashboard import export_studies
from tune_spaces.pruning import reason_to_prune
from tune_spaces.study import Study

DELTA = {"mixture.delta": {"low": 0.2, "high": 1.2}}


def falling(stage):
    """Falls from session to session, as real accuracy does, and is highest at δ = 0.9."""
    return 100 - 5 * stage.session - 100 * abs(stage.settings.mixture.delta - 0.9)


def trials_of(store):
    return [row for row in dail.load(store).trials.to_pylist() if row["role"] == "trial"]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    store = tmp_path_factory.mktemp("search")
    return store, *scripted_sweep(tiny(seeds=[1, 2], search={"trials": 14, **DELTA}), store, falling)


def test_the_first_trial_is_the_base_setting_and_all_use_validation_images(searched):
    _, result, _ = searched
    trials = [member for member in result.runs if member.role == "trial"]
    assert trials[0].point.params == {"mixture.delta": 0.7}
    assert {member.point.settings.evaluate for member in trials} == {"validation"}


def test_a_pruned_trial_stops_after_session_2_with_its_reason_and_never_wins(searched):
    store, result, _ = searched
    trials = trials_of(store)
    pruned = [row for row in trials if row["status"] == "pruned"]
    finished = [row for row in trials if row["status"] == "finished"]
    assert len(pruned) >= 4
    assert min(len(row["curve"]) for row in pruned) == 2
    assert all("behind the best third" in row["reason"] for row in pruned)
    assert {len(row["curve"]) for row in finished} == {4}
    assert result.best.trial == max(finished, key=lambda row: row["values"][0])["trial"]
    runs = {row["run_id"]: row for row in dail.load(store).runs.to_pylist()}
    assert {(runs[row["run_id"]]["status"], runs[row["run_id"]]["average_accuracy"]) for row in pruned} == {
        ("pruned", None)
    }


def test_the_winner_and_the_base_are_retrained_for_each_seed_and_compared_on_test_images(searched):
    _, result, _ = searched
    last = [(it.role, it.point.settings.seed, it.point.settings.evaluate) for it in result.runs[-4:]]
    assert last == [("winner", 1, "test"), ("winner", 2, "test"), ("base", 1, "test"), ("base", 2, "test")]
    expected = 100 * (0.2 - abs(result.best.params["mixture.delta"] - 0.9))
    assert result.best.test_difference == pytest.approx(expected)
    assert result.best.test_difference_interval == pytest.approx((expected, expected))


def test_the_winners_run_file_gives_the_retrained_run(searched):
    _, result, _ = searched
    assert tomllib.loads(Path(result.best.run_file).read_text())["mixture"]["delta"] != 0.7
    assert resolve(load_layer(result.best.run_file)) == result.runs[-4].point.settings


def test_the_same_search_again_computes_nothing(searched):
    store, first, _ = searched
    again, computed = scripted_sweep(tiny(seeds=[1, 2], search={"trials": 14, **DELTA}), store, falling)
    assert computed == []
    assert again.best == first.best


def test_optuna_dashboard_serves_the_study_with_its_pruned_trials(searched, tmp_path):
    store, result, _ = searched
    for _ in range(2):
        url = export_studies(dail.load(store), tmp_path / "a b?.db")
    study = optuna.load_study(study_name=None, storage=url)
    assert study.best_params == result.best.params

    request = {"REQUEST_METHOD": "GET", "PATH_INFO": f"/api/studies/{study._study_id}", "wsgi.errors": None}
    page = json.loads(b"".join(optuna_dashboard.wsgi(url)(request, lambda *response: None)))
    states = [{"finished": "Complete", "pruned": "Pruned"}[row["status"]] for row in trials_of(store)]
    assert [trial["state"] for trial in page["trials"]] == states


def test_an_interrupted_search_ends_with_exactly_its_trials_and_repeats_none(tmp_path):
    space, seen = tiny(search={"trials": 8, **DELTA}), set()

    def interrupt_the_fourth(stage):
        seen.add(stage.settings.mixture.delta)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return falling(stage)

    with pytest.raises(KeyboardInterrupt):
        scripted_sweep(space, tmp_path, interrupt_the_fourth)
    assert dail.load(tmp_path).sweeps["status"].to_pylist() == ["interrupted"]
    before = trials_of(tmp_path)

    scripted_sweep(space, tmp_path, falling)
    after = trials_of(tmp_path)
    assert [row["trial"] for row in after] == list(range(8))
    assert after[:3] == before[:3]
    assert after[3]["params"] == before[3]["params"]
    assert len({row["params"] for row in after}) == 8


def test_a_resumed_trial_is_not_pruned_at_a_session_that_it_had_passed(tmp_path):
    space = tiny(search={"trials": 5, **DELTA})

    def first_is_worse(stage):
        return 10.0 if stage.settings.mixture.delta == 0.7 else 90.0

    def first_fails_late(stage):
        if first_is_worse(stage) == 10 and stage.session == 4:
            raise MemoryError
        return first_is_worse(stage)

    scripted_sweep(space, tmp_path, first_fails_late)
    assert [row["status"] for row in trials_of(tmp_path)] == ["failed", *["finished"] * 4]
    _, computed = scripted_sweep(space, tmp_path, first_is_worse)
    assert [row["status"] for row in trials_of(tmp_path)] == ["finished"] * 5
    assert [stage.session for stage in computed if stage.source.evaluate == "validation"] == [4]


def test_other_seeds_after_the_first_only_change_the_retraining(tmp_path):
    space = tiny(search={"trials": 3, **DELTA})
    first, _ = scripted_sweep(space, tmp_path, falling, seeds=[1, 2])
    more, computed = scripted_sweep(space, tmp_path, falling, seeds=[1, 2, 3])
    assert (more.sweep_id, len(more.best.base_test_accuracy)) == (first.sweep_id, 3)
    assert {stage.settings.seed for stage in computed} == {3}
    scripted_sweep(space, tmp_path, falling, seeds=[1])
    assert dail.load(tmp_path).trials["role"].to_pylist() == ["trial"] * 3 + ["winner", "base"]


def test_a_trial_that_diverges_is_failed_with_its_cause_and_is_never_best(tmp_path):
    def diverge_when_high(stage):
        if stage.settings.mixture.delta > 0.75 and stage.session == 2:
            raise Diverged("The loss is not finite.")
        return falling(stage)

    result, _ = scripted_sweep(tiny(search={"trials": 8, **DELTA}), tmp_path, diverge_when_high)
    assert {member.result.error for member in result.failed} == {"The loss is not finite."}
    assert result.best.params["mixture.delta"] <= 0.75


def test_an_impossible_combination_fails_its_own_trial_only(tmp_path):
    axes = {"mixture.enabled": [True, False], "memory.balance": ["class", "component"]}
    result, _ = scripted_sweep(tiny(search={"trials": 10, **axes}), tmp_path, lambda stage: 50.0)
    assert Counter(member.role for member in result.runs)["trial"] == 4
    assert {tuple(member.point.params.values()) for member in result.failed} == {(False, "component")}


def test_two_objectives_give_the_trials_that_none_beats_on_both(tmp_path):
    space = tiny(search={"trials": 10, "memory.size": {"low": 10, "high": 100}, **DELTA})
    result, _ = scripted_sweep(space, tmp_path, lambda stage: falling(stage) / 10 + stage.settings.memory.size / 20)
    values = {row["trial"]: row["values"] for row in trials_of(tmp_path)}
    front = {
        trial
        for trial, (accuracy, size) in values.items()
        if not any(a >= accuracy and s <= size and (a, s) != (accuracy, size) for a, s in values.values())
    }
    assert 1 < len(front) < 10
    assert set(result.best.pareto) == front


def test_pruning_needs_a_gap_that_the_validation_images_can_show():
    """Two accuracies near 75% on 24 images each differ by up to 24 points by chance, and on 2,400 by 2.4."""
    rivals = [[80.0, 80.0]] * 3
    assert reason_to_prune([70, 70], rivals, [24, 24]) is None
    assert reason_to_prune([78, 78], rivals, [2400, 2400]) is None
    assert reason_to_prune([70, 70], rivals, [2400, 2400]).endswith("2,400 validation images can show 2.4")
    assert reason_to_prune([10], rivals, [2400]) is None


def test_the_sampler_keeps_away_from_values_that_failed():
    sweep = {"name": "s", "sweep_id": "1", "base": '{"x": 0.0}', "objectives": '{"average_accuracy": "max"}'}
    sweep["space"] = json.dumps({"x": {"low": 0, "high": 1}})
    ends = {True: {"status": "failed", "values": None}, False: {"status": "finished", "values": [50.0]}}
    rows = [{"params": json.dumps({"x": n / 20}), "curve": None} | ends[n > 10] for n in (7, 9, *range(20))]
    assert sum(Study(sweep, rows, seed).ask()[1]["x"] > 0.6 for seed in range(10)) == 0


def test_earlier_pruning_does_not_raise_the_bar():
    survivors, pruned = [[90.0] * 3, [80.0] * 3, [70.0] * 3], [[10.0] * 2] * 6
    assert reason_to_prune([70] * 3, survivors + pruned, [10_000] * 3) is None
    assert reason_to_prune([70] * 3, survivors, [10_000] * 3)


@pytest.mark.parametrize(
    ("axes", "points"),
    [
        ({"mixture.lambda_shape": ["linear", "cosine"]}, 2),
        ({"mixture.m": {"low": 1, "high": 6}, "mixture.priors": ["equal", "counted"]}, 12),
        ({"mixture.lambda_shape": ["linear", "constant"], "mixture.lambda_warmup": [1, 2, 3]}, 4),
    ],
)
def test_no_point_is_tried_twice_also_after_resuming(tmp_path, axes, points):
    for trials in (2, 15, 15):
        result, _ = scripted_sweep(tiny(search={"trials": trials, **axes}), tmp_path, lambda stage: 50.0)
    assert len({row["run_id"] for row in trials_of(tmp_path)}) == len(trials_of(tmp_path)) == points
    assert dail.load(tmp_path).sweeps["trials_planned"].to_pylist() == [points]
    assert len(result.runs) == points + 2


def test_a_tie_leaves_the_base_unbeaten_and_is_no_pareto_front(tmp_path):
    result, _ = scripted_sweep(tiny(seeds=[1, 2], search={"trials": 3, **DELTA}), tmp_path, lambda stage: 50.0)
    assert str(result.best).splitlines()[1:] == ["No trial beat the base."]


def test_a_winner_that_fails_on_another_seed_is_not_recommended(tmp_path):
    def shaky(stage):
        if stage.settings.seed == 2 and stage.settings.mixture.delta != 0.7:
            raise Diverged("The loss is not finite.")
        return 40.0 if stage.settings.mixture.delta == 0.7 else 50.0

    result, _ = scripted_sweep(tiny(seeds=[1, 2], search={"trials": 2, **DELTA}), tmp_path, shaky)
    assert str(result.best).endswith("1 of their retrainings failed.")


def test_the_winner_is_retrained_on_each_order_and_paired_by_it(tmp_path):
    space = tiny(seeds=[1, 2], orders=[5, 6], search={"trials": 3, **DELTA})
    result, _ = scripted_sweep(space, tmp_path, falling)
    repeats = [(it.point.settings.data.order_seed, it.point.settings.seed) for it in result.runs]
    assert repeats == [(5, 1)] * 3 + [(5, 1), (5, 2), (6, 1), (6, 2)] * 2
    assert len(result.best.base_test_accuracy) == 4


def test_each_row_of_a_tuned_comparison_gets_its_own_search_with_the_same_budget(tmp_path):
    rows = [
        {"label": "ours", "search": DELTA},
        {"label": "plain", "mixture.enabled": False},
        {"label": "as it is", "mixture.enabled": False, "memory.balance": "class", "train.lr": 0.05},
    ]
    shared = {"trials": 4, "train.lr": {"low": 0.01, "high": 1, "log": True}, "mixture.m": [2, 3]}
    space = tiny(name="fair", seeds=[1, 2], rows=rows, search=shared) | {"set": TINY | {"data.sessions": 2}}
    rates = {}

    def by_rate(stage):
        return 50 + 10 * rates[stage.parent.head]

    result, _ = scripted_sweep(space, tmp_path, by_rate, fitted=lambda it, head: rates.update({head: it.train.lr}))
    ours, plain = result.searches
    assert [list(search.runs[0].point.params) for search in result.searches] == [
        ["train.lr", "mixture.m", "mixture.delta"],
        ["train.lr"],
    ]
    assert len(ours.runs) == len(plain.runs) == 4
    assert {it.point.settings.evaluate for it in ours.runs + plain.runs} == {"validation"}
    highest = [max(it.point.params["train.lr"] for it in search.runs) for search in result.searches]
    assert [(it.point.label, it.point.settings.train.lr, it.point.settings.evaluate) for it in result.runs[::2]] == [
        ("ours", highest[0], "test"),
        ("plain", highest[1], "test"),
        ("as it is", 0.05, "test"),
    ]
    assert scripted_sweep(space, tmp_path, by_rate)[1] == []


def test_arithmetic_is_an_objective(tmp_path):
    space = tiny(search={"trials": 2, "objectives": ["flops"], "train.epochs": [1, 2]})
    space["set"] = TINY | {"data.sessions": 1}
    dail.sweep(space, store=tmp_path, ray=False, device="cpu", threads=1, quiet=True)
    flops = {row["run_id"]: row["flops"] for row in dail.load(tmp_path).runs.to_pylist()}
    longer, shorter = trials_of(tmp_path)
    assert longer["values"][1] == flops[longer["run_id"]] > shorter["values"][1] > 0

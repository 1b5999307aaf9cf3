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
from tune_spaces.dashboard import export_studies

DELTA = {"mixture.delta": {"low": 0.2, "high": 1.2}}


def falling(stage):
    """Falls from session to session, as real accuracy does, and is highest at δ = 0.9."""
    return 100 - 15 * stage.session - 10 * abs(stage.settings.mixture.delta - 0.9)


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


def test_a_pruned_trial_stops_after_session_2_and_never_wins_though_its_accuracy_is_higher(searched):
    store, result, _ = searched
    trials = trials_of(store)
    pruned = [row for row in trials if row["status"] == "pruned"]
    finished = [row for row in trials if row["status"] == "finished"]
    assert len(pruned) >= 4
    assert {len(row["curve"]) for row in pruned} == {2}
    assert {len(row["curve"]) for row in finished} == {4}
    assert min(row["curve"][-1] for row in pruned) > result.best.validation_accuracy
    assert result.best.trial == max(finished, key=lambda row: row["values"][0])["trial"]
    runs = {row["run_id"]: row for row in dail.load(store).runs.to_pylist()}
    assert {(runs[row["run_id"]]["status"], runs[row["run_id"]]["average_accuracy"]) for row in pruned} == {
        ("pruned", None)
    }


def test_the_winner_and_the_base_are_retrained_for_each_seed_and_compared_on_test_images(searched):
    _, result, _ = searched
    last = [(it.role, it.point.settings.seed, it.point.settings.evaluate) for it in result.runs[-4:]]
    assert last == [("winner", 1, "test"), ("winner", 2, "test"), ("base", 1, "test"), ("base", 2, "test")]
    expected = 10 * (0.2 - abs(result.best.params["mixture.delta"] - 0.9))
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
    space = tiny(search={"trials": 2, **DELTA})

    def first_is_worse(stage):
        return 50.0 if stage.settings.mixture.delta == 0.7 else 90.0

    def first_fails_late(stage):
        if first_is_worse(stage) == 50 and stage.session == 4:
            raise MemoryError
        return first_is_worse(stage)

    scripted_sweep(space, tmp_path, first_fails_late)
    assert [row["status"] for row in trials_of(tmp_path)] == ["failed", "finished"]
    _, computed = scripted_sweep(space, tmp_path, first_is_worse)
    assert [row["status"] for row in trials_of(tmp_path)] == ["finished", "finished"]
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
    assert Counter(member.role for member in result.runs)["trial"] == 10
    assert {tuple(member.point.params.values()) for member in result.failed} == {(False, "component")}


def test_two_objectives_give_the_trials_that_none_beats_on_both(tmp_path):
    space = tiny(search={"trials": 10, "memory.size": {"low": 10, "high": 100}, **DELTA})
    result, _ = scripted_sweep(space, tmp_path, lambda stage: falling(stage) + stage.settings.memory.size / 20)
    values = {row["trial"]: row["values"] for row in trials_of(tmp_path)}
    front = {
        trial
        for trial, (accuracy, size) in values.items()
        if not any(a >= accuracy and s <= size and (a, s) != (accuracy, size) for a, s in values.values())
    }
    assert 1 < len(front) < 10
    assert set(result.best.pareto) == front

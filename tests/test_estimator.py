"""The closed-form learners as a scikit-learn estimator."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import dail
from dail import IncrementalClassifier
from tests.core.vectors import blobs

LEARNERS = [
    IncrementalClassifier(),
    IncrementalClassifier("simplecil"),
    IncrementalClassifier("ranpac", {"method.projection": 100}),
    IncrementalClassifier("fecam"),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda it: it.method)
def test_scikit_learns_own_checks_pass(learner):
    outcomes = check_estimator(learner, on_fail=None, on_skip=None)
    assert {it["check_name"]: it["exception"] for it in outcomes if it["status"] == "failed"} == {}
    assert sum(it["status"] == "passed" for it in outcomes) > 50


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda it: it.method)
def test_sessions_give_the_model_of_a_run(learner, tmp_path):
    (x, y, domains), (held, truth, _) = blobs(noise=3), blobs(noise=3, seed=1)
    settings = {"method.name": learner.method, "data.domain_order": ["0", "1"], **(learner.settings or {})}
    run = dail.run({"train": (x, y, domains), "test": (held, truth, _)}, settings, store=tmp_path, quiet=True)
    learner = learner.__sklearn_clone__()
    for domain in (0, 1):
        learner.partial_fit(x[domains == domain], y[domains == domain])
    assert 40 < run.final_accuracy < 100
    assert 100 * learner.score(held, truth) == pytest.approx(run.final_accuracy)


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda it: it.method)
def test_classes_may_arrive_in_any_order_a_row_at_a_time_and_across_pickles(learner):
    x, y, _ = blobs(per_pair=2)
    names, learner = np.array(["b", "c", "a", "longer"])[y], learner.__sklearn_clone__()
    for row in np.argsort(y, kind="stable"):
        learner = pickle.loads(pickle.dumps(learner.partial_fit(x[[row]], names[[row]])))
    assert learner.classes_.tolist() == ["a", "b", "c", "longer"]
    assert learner.score(x, names) > 0.9


def test_an_announced_class_has_no_probability_until_it_arrives():
    x, y, _ = blobs()
    learner = IncrementalClassifier().partial_fit(x[y != 1], y[y != 1], classes=[0, 1, 2, 3])
    assert learner.predict_proba(x).sum(axis=0)[1] == 0
    assert learner.partial_fit(x[y == 1], y[y == 1]).score(x, y) == 1


def test_a_refused_session_leaves_the_model_and_torchs_random_state_alone():
    x, y, _ = blobs()
    state = torch.get_rng_state()
    learner = IncrementalClassifier("fecam", {"method.tukey": True}).fit(np.abs(x), y)
    before = learner.decision_function(np.abs(x))
    with pytest.raises(ValueError, match="negative features"):
        learner.partial_fit(x, y + 1)
    assert (learner.decision_function(np.abs(x)) == before).all()
    assert torch.equal(state, torch.get_rng_state())


def test_settings_can_be_searched():
    x, y, _ = blobs(noise=3)
    grid = {"settings": [{"method.projection": 1}, {"method.projection": 200}]}
    assert GridSearchCV(IncrementalClassifier("ranpac"), grid, cv=2).fit(x, y).best_index_ == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("der",), "choose from fecam, mda, ranpac, simplecil"),
        (("mda", {"train.epochs": 3}), "does not read train.epochs"),
        (("mda", {"mixture.detla": 3}), "Did you mean mixture.delta"),
    ],
)
def test_bad_choices_are_refused(arguments, message):
    with pytest.raises(dail.BadInput, match=message):
        IncrementalClassifier(*arguments).fit(*blobs()[:2])

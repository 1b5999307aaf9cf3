"""Ready-made feature vectors, from a run to its stored model."""

import numpy as np
import pytest
import torch

import dail
from tests.core.vectors import blobs

X, Y, DOMAINS = blobs()
TRAINED = {"memory.size": 16, "train.epochs": 5, "train.batch_size": 16, "mixture.m": 2}


@pytest.fixture(scope="module", params=[{}, TRAINED], ids=["mda", "der"])
def first(request, tmp_path_factory):
    return dail.run((X[Y < 3], Y[Y < 3], DOMAINS[Y < 3]), request.param, store=tmp_path_factory.mktemp("store"))


def test_a_run_learns_them_and_is_found_again_from_another_form(first):
    assert first.final_accuracy > 90
    given = TRAINED if dail.load(first.store).run(first.run_id)["method.name"] == "der" else {}
    columns = {"embedding": torch.from_numpy(X[Y < 3]), "class": Y[Y < 3], "domain": DOMAINS[Y < 3]}
    again = dail.run(columns, given, store=first.store)
    assert (again.run_id, again.train_seconds) == (first.run_id, 0)


def test_it_continues_with_a_new_class_and_is_tested_on_the_old_ones_too(first):
    result = dail.continue_run(first.run_id, (X[Y == 3], Y[Y == 3], ["new"] * 40), store=first.store)
    assert (sorted(result.accuracy_by_domain), result.absent_pairs) == (["0", "1", "new"], 0)
    assert result.final_accuracy > 80


def test_its_model_predicts_and_is_scored_on_other_vectors(first):
    others, truth, _ = (it[Y < 3] for it in blobs(seed=1))
    predicted = np.array([int(it.class_name) for it in dail.predict(first.run_id, others, store=first.store)])
    assert (share := (predicted == truth).mean()) > 0.9
    assert dail.evaluate(first.run_id, (others, truth), store=first.store).accuracy == pytest.approx(100 * share)


def test_its_model_is_exported_for_vectors(first, tmp_path):
    model = torch.export.load(dail.export(first.run_id, tmp_path / "model.pt2", store=first.store)).module()
    assert (model(torch.from_numpy(X[Y < 3]))[0].argmax(dim=1).numpy() == Y[Y < 3]).mean() > 0.9


def test_the_report_needs_no_pictures(first, tmp_path):
    assert first.run_id in dail.report(first.store, output=tmp_path / "report.html").read_text()


def test_other_inputs_than_the_models_are_refused(first):
    images = np.random.default_rng(0).integers(0, 255, (len(Y), 8, 8), np.uint8)
    for inputs, message in ((X[:, :5], "is given a vector of 5"), (images, "is given an image")):
        with pytest.raises(dail.BadInput, match=message):
            dail.continue_run(first.run_id, (inputs, Y), store=first.store)
        with pytest.raises(dail.BadInput, match=message):
            dail.predict(first.run_id, inputs, store=first.store)


@pytest.mark.parametrize(
    ("base", "settings", "message"),
    [
        ("digits", {"data.source": {"features": X, "label": Y}}, "holds feature vectors. Set it to 'vectors'"),
        ("digits", {"model.backbone": "vectors"}, "holds images"),
        ((X, Y), {"method.name": "meta_dr"}, "works on images"),
        ((X, Y), {"data.variants": "rotated"}, "moves pixels"),
    ],
)
def test_what_needs_images_is_refused(base, settings, message, tmp_path):
    with pytest.raises(dail.BadInput, match=message):
        dail.run(base, settings, store=tmp_path)


def test_a_sweep_can_compare_sets_of_features(tmp_path):
    sources = [(X, Y, DOMAINS), blobs(noise=6)]
    swept = dail.sweep({"base": sources[0], "grid": {"data.source": sources}}, store=tmp_path, ray=False)
    clean, noisy = (member.result.final_accuracy for member in swept.runs)
    assert clean > noisy + 10

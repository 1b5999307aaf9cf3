"""The closed-form learners and the adapter in whole runs."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import dail
from dail.testing import check_method
from dail_core.backbones.pretrained import Recipe, TimmNetwork
from dail_core.config import resolve
from dail_core.growth.adapter import Adapted
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from tests.core.pictures import paint, two_domains
from tests.core.sessions import stored

LEARNERS = {"mda": {}, "simplecil": {}, "ranpac": {"method.projection": 200}, "fecam": {}}
FROZEN = {"data.image_size": 8, "model.backbone": "timm:resnet18.a1_in1k", "model.input_size": 32}
TRANSFORMER = "test_vit.r160_in1k"


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return two_domains(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def run(pictures, store):
    return lambda settings: dail.run(
        "digits", {"data.source": pictures} | settings, store=store, device="cpu", quiet=True
    )


@pytest.mark.parametrize("name", LEARNERS)
def test_each_passes_the_contract(name):
    assert len(check_method(name, LEARNERS[name])) == 3


def test_a_read_out_on_kept_networks_passes_the_contract():
    assert len(check_method("der", {"mixture.enabled": False, "method.read_out": "mda"})) == 3


@pytest.mark.parametrize("name", LEARNERS)
def test_a_model_predicts_is_exported_and_goes_on_without_having_kept_an_image(name, run, pictures, store, tmp_path):
    result = run(FROZEN | {"method.name": name} | LEARNERS[name])
    assert (result.trained_images, dail.load(store).state(result.run_id).memory) == (0, None)

    later = dail.continue_run(result.run_id, paint(tmp_path / "later", ["yellow"]), store=store, quiet=True)
    files = [pictures / "bright/red/0.png", pictures / "dim/blue/0.png", tmp_path / "later/yellow/0.png"]
    predictions = dail.predict(later.run_id, files, store=store)
    assert [it.class_name for it in predictions] == [file.parent.name for file in files]

    small = {"data.image_size": 8, "method.name": name} | LEARNERS[name]
    program = torch.export.load(dail.export(run(small).run_id, tmp_path / "model.pt2", store=store)).module()
    pixels = np.stack([Image.open(pictures / "dim" / it / "0.png").resize((8, 8)) for it in ("blue", "green", "red")])
    assert program(torch.tensor(pixels))[0].argmax(dim=1).tolist() == [0, 1, 2]


def test_mda_fills_the_tables_of_purity_and_of_the_dendrogram(run, store):
    result = run(FROZEN | {"method.name": "mda", "mixture.delta": 0.0, "method.roots": False})
    last = stored(store, "sessions", result)[-1]
    assert last["components_per_class"] == 2
    assert last["purity"] > 0.75  # one component for both domains would have 0.5
    assert {row["class"] for row in stored(store, "merges", result)} == {"blue", "green", "red"}


@pytest.mark.stress
def test_on_real_digits_domains_that_arrive_together_part_and_returning_ones_add_little(real_data, store):
    split = Path(__file__).parents[2] / "examples/recurring_digits.csv"
    settings = FROZEN | {"method.name": "mda", "data.source": real_data / "digits", "data.split": split}
    result = dail.run("digits", settings | {"data.image_size": 32, "data.max_per_pair": 60}, store=store, quiet=True)
    first, *_, last = stored(store, "sessions", result)
    assert (first["components_per_class"], first["purity"]) == (2, pytest.approx(1, abs=0.2))
    # Each of the four domains has come twice.
    assert last["components_per_class"] < 5.5
    assert last["purity"] > 0.7


def test_settings_of_training_and_of_the_memory_have_no_effect():
    idle = resolve({"method.name": "mda"}).idle
    assert {"train.lr", "memory.size", "memory.selection", "mixture.beta", "method.ridge"} <= set(idle)
    assert {"mixture.delta", "mixture.m", "method.shrinkage"}.isdisjoint(idle)
    assert "mixture.delta" in resolve({"method.name": "fecam"}).idle


def test_adapters_start_as_the_pretrained_network_and_are_all_that_trains():
    backbone, images = TimmNetwork(Recipe(TRANSFORMER, {"img_size": 32}, 32, 32, "bicubic")), torch.randn(2, 3, 32, 32)
    plain = backbone.eval()(images).features
    adapted = type("Joined", (Adapted,), {"joins_pretrained": True})(backbone).eval()
    torch.testing.assert_close(adapted(images).features, torch.cat([plain, plain], dim=1))
    assert {it for it in adapted.parameters() if it.requires_grad} == set(adapted.adapters.parameters())

    torch.nn.init.normal_(adapted.adapters[0][-1].weight)
    changed, unchanged = adapted(images).features.chunk(2, dim=1)
    assert not torch.allclose(changed, plain)
    torch.testing.assert_close(unchanged, plain)


def test_the_adapter_trains_once_for_every_read_out(run, pictures, store, tmp_path, monkeypatch):
    monkeypatch.setattr(timm.models._builder, "load_pretrained", lambda *_, **__: None)  # any weights will do
    for user in ("dail.fetching", "dail_core.backbones.pretrained"):
        monkeypatch.setattr(f"{user}.local_weights", lambda name: None)
    settings = FROZEN | {"method.name": "adapter", "model.backbone": f"timm:{TRANSFORMER}", "train.epochs": 2}
    results = [run(settings | {"method.read_out": name} | own) for name, own in LEARNERS.items()]
    assert [result.trained_images for result in results] == [2 * 24, 0, 0, 0]
    assert min(result.final_accuracy for result in results) > 80
    assert dail.predict(results[0].run_id, pictures / "dim/red/0.png", store=store)[0].class_name == "red"
    program = torch.export.load(dail.export(results[0].run_id, tmp_path / "model.pt2", store=store)).module()
    assert program(torch.zeros(1, 8, 8, 3, dtype=torch.uint8))[0].shape == (1, 3)


def test_the_adapters_work_is_foreseen_for_the_first_session_only(pictures):
    settings = resolve({"data.source": pictures, "data.split": "ND", "method.name": "adapter", "data.image_size": 8})
    assert plan_run(settings, Backend.detect("cpu")).images_to_train() == [20 * 24, 0]


def test_a_pretrained_network_without_transformer_blocks_takes_no_adapters(run):
    with pytest.raises(dail.BadInput, match="plain vision transformer"):
        run(FROZEN | {"method.name": "adapter"})

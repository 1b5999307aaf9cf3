"""timm backbones. The weights come from the Hugging Face hub or its local cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load

import dail
from dail_core.backbones.pretrained import Recipe, TimmNetwork
from dail_core.config import PRESETS, resolve
from dail_core.store.blobs import Blob, read_blob
from dail_core.store.files import Files
from dail_core.training import feature_store
from dail_core.training.pretrained import for_features_only
from tests.core.pictures import QUICK, two_domains

NAME = "resnet18.a1_in1k"
TUNED = QUICK | {"model.backbone": f"timm:{NAME}", "model.input_size": 32}
FROZEN = TUNED | {"model.frozen": True}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    source = {"data.source": two_domains(tmp_path_factory.mktemp("pictures"))}
    return lambda store, settings: dail.run("digits", settings | source, store=store, device="cpu", quiet=True)


@pytest.fixture(scope="module")
def first(run, tmp_path_factory):
    store = tmp_path_factory.mktemp("frozen")
    return store, run(store, FROZEN)


@pytest.mark.parametrize("mixture", [True, False])
@pytest.mark.parametrize("method", ["replay", "ucir", "podnet", "geodl", "der"])
def test_later_runs_share_the_features_and_never_build_the_network(run, first, method, mixture, monkeypatch):
    monkeypatch.delattr(timm, "create_model")
    feature_store._read_so_far.cache_clear()
    result = run(first[0], FROZEN | {"method.name": method, "mixture.enabled": mixture, "seed": 2})
    assert result.trained_images > 0
    assert result.final_accuracy > 80


def test_a_run_is_the_same_whether_it_computes_the_features_or_finds_them(run, first, tmp_path):
    store = shutil.copytree(first[0], tmp_path / "store", ignore=shutil.ignore_patterns("stages", "tables", "index"))
    again = run(store, FROZEN)
    assert again.trained_images == first[1].trained_images
    assert dail.load(store).state(again.run_id) == dail.load(first[0]).state(first[1].run_id)


def test_damaged_features_are_computed_again_from_the_stored_weights(run, first, tmp_path, monkeypatch):
    store = shutil.copytree(first[0], tmp_path / "store", ignore=shutil.ignore_patterns("stages", "tables", "index"))
    for file in store.glob("features/*/*"):
        file.write_bytes(file.read_bytes()[:-4] + b"\0\0\x80\x7f")
    monkeypatch.delattr(timm.models._builder, "load_pretrained")
    assert run(store, FROZEN).accuracy == first[1].accuracy


def test_fine_tuning_starts_from_the_pretrained_weights_and_moves_them(run, tmp_path):
    result = run(tmp_path, TUNED | {"method.name": "podnet", "train.epochs": 1, "data.max_per_pair": 2})
    results = dail.load(tmp_path)
    state = results.state(result.run_id)
    before, after = (
        load(read_blob(results.files, blob))["network.layer1.0.conv1.weight"].flatten()
        for blob in (Blob(**state.architecture["pretrained"]), state.extractors[-1])
    )
    assert not torch.equal(before, after)
    assert torch.cosine_similarity(before, after, dim=0) > 0.99


def test_features_are_those_of_timm_with_its_own_transform():
    picture = Image.fromarray(np.random.default_rng(0).integers(60, 200, (32, 32, 3), np.uint8))
    ours = TimmNetwork(Recipe.of(NAME, None), download=True).eval()
    facts = timm.data.resolve_model_data_config(ours.network)
    mean, std = (torch.tensor(facts[name]).view(3, 1, 1) for name in ("mean", "std"))
    with torch.no_grad():
        expected = ours.network(timm.data.create_transform(**facts)(picture)[None])
        features = ours((torch.tensor(np.asarray(picture)).permute(2, 0, 1)[None] / 255 - mean) / std).features
    assert torch.cosine_similarity(features, expected).item() > 0.999


@pytest.mark.parametrize("pooling", ["token", "avg"])
def test_skipping_a_transformers_last_tokens_leaves_its_features_as_they_are(pooling):
    recipe = Recipe("test_vit.r160_in1k", {"img_size": 32, "global_pool": pooling}, 32, 32, "bicubic")
    network, images = TimmNetwork(recipe).eval(), torch.randn(2, 3, 32, 32)
    whole = network(images).features
    torch.testing.assert_close(for_features_only(network)(images).features, whole)


def test_defaults_follow_the_backbone_unless_they_are_given():
    own = {"data.source": "/photos", "model.backbone": "timm:resnet18"}
    settings = resolve(own)
    assert settings.data.resize == "crop"
    assert (settings.model.backbone, settings.data.image_size, settings.train.lr) == (f"timm:{NAME}", 235, 0.01)
    settings = resolve(own, {"data.image_size": 64, "train.lr": 0.2})
    assert (settings.data.image_size, settings.train.lr) == (64, 0.2)
    settings = resolve(PRESETS["icifar20"], {"model.backbone": "timm:resnet18", "model.frozen": True})
    assert (settings.data.image_size, settings.data.augment) == (32, "none")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model.backbone": "timm:resnet18.a1_in1"}, f"Did you mean {NAME}"),
        ({"model.backbone": "resnet50"}, "timm:NAME"),
        ({"method.name": "meta_dr"}, "works on images"),
    ],
)
def test_bad_choices_are_refused(given, message):
    with pytest.raises(dail.BadInput, match=message):
        resolve(FROZEN, given)


def test_workers_that_want_the_same_features_divide_the_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("DAIL_CACHE", str(tmp_path))
    cache, ids, both_at_work, computed = Files(tmp_path / "features", create=True), np.arange(40), Barrier(2), []

    def compute(share):
        computed.extend(share)
        both_at_work.wait(timeout=30)
        return share[:, None].astype(np.float32)

    # A folder for each thread, as each worker's process has.
    monkeypatch.setattr(feature_store, "_read_so_far", lambda *_: feature_store._Folder())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: feature_store._share_out(cache, "features/net", ids, ids, 5, compute), range(2)))
    assert sorted(computed) == ids.tolist()
    assert not len(feature_store._Folder().missing(cache, "features/net", ids))

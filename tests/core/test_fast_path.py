"""The optimised path against the plain one of the benchmarks."""

import numpy as np
import pytest
import torch
from safetensors.torch import load
from torchvision.transforms import functional as TF

import dail
from benchmarks.plain import Images, PlainRun
from dail_core.augmentations.base import as_floats, shifted
from dail_core.augmentations.cifar import CropFlipBrighten
from dail_core.augmentations.domainnet import ResizedCropFlip
from dail_core.backbones.resnet18 import Resnet18
from dail_core.backbones.resnet32 import Resnet32
from dail_core.backbones.small import Small
from dail_core.config import PRESETS, resolve
from dail_core.models.frozen import Frozen
from dail_core.stages.backend import Backend
from dail_core.store.blobs import read_blob
from dail_core.training import batches, features, inputs
from tests.core.sessions import PAPERS_METHODS, stored
from tests.support import TINY

TWO_SESSIONS = TINY | {"data.sessions": 2, "data.split": "NCD", "train.lr": 0.01}
# At its default, Meta-DR's second derivative turns rounding into another run within a few steps.
# Its noise falls on other pixels in another memory layout.
TWO_SESSIONS |= {"method.inner_lr": 0.001, "method.transforms": "rotation"}


@pytest.fixture
def same_views(monkeypatch):
    """The two paths draw their views in other ways, so both get dail's augmentation at one fixed draw."""

    def view(augment, pixels):
        with torch.random.fork_rng([]):
            return torch.cat([(torch.manual_seed(int(it.sum())), draw(augment, it[None]))[1] for it in pixels])

    def plain_item(images, place):
        pixels = torch.tensor(images.pixels[place][None])
        image = view(CropFlipBrighten(), pixels) if len(images.transform.transforms) > 2 else as_floats(pixels)
        return images.transform.transforms[-1](image[0]), place

    draw = CropFlipBrighten.__call__
    monkeypatch.setattr(CropFlipBrighten, "__call__", view)
    monkeypatch.setattr(Images, "__getitem__", plain_item)


@pytest.mark.parametrize(("mixture", "augment"), [(True, "none"), (False, "none"), (True, "cifar")])
@pytest.mark.parametrize("method", PAPERS_METHODS)
def test_losses_and_trained_weights_equal_the_plain_path(method, mixture, augment, tmp_path, same_views):
    settings = TWO_SESSIONS | {"method.name": method, "mixture.enabled": mixture, "data.augment": augment}
    result = dail.run("digits", settings, store=tmp_path, device="cpu", quiet=True)
    plain = PlainRun(resolve(PRESETS["digits"], settings), "cpu", loader_workers=0)

    assert plain.run() == pytest.approx(result.accuracy, abs=0.3)
    results = dail.load(tmp_path)
    for row, expected in zip(results.epochs.to_pylist(), plain.epoch_losses, strict=True):
        assert {name: row[f"loss.{name}"] for name in expected} == pytest.approx(expected, rel=2e-3, abs=1e-5)
    # Equal weights after every step's update mean equal gradients.
    weights = load(read_blob(results.files, results.state(result.run_id).extractors[-1]))
    torch.testing.assert_close(weights, plain.extractors[-1].state_dict(), rtol=1e-2, atol=2e-3)


@pytest.mark.parametrize("build", [Small, Resnet32, Resnet18])
def test_a_folded_network_gives_the_same_features_whatever_the_batch(build):
    torch.manual_seed(0)
    network, images = build(32), torch.randn(70, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    network(images)
    folded = Frozen(network, torch.float32)

    torch.testing.assert_close(folded(images), network.eval()(images).features, rtol=1e-4, atol=1e-4)
    assert torch.equal(folded(images)[61:66], folded(images[61:66]))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32_when_a_cpu_is_made_to_use_it(precision, tmp_path, monkeypatch):
    def losses(store):
        dail.run("digits", TWO_SESSIONS, store=store, device="cpu", quiet=True)
        return dail.load(store).epochs["loss"].to_pylist()

    exact = losses(tmp_path / "exact")
    monkeypatch.setattr(Backend, "precision", lambda backend, wanted: precision)
    rounded = losses(tmp_path / "rounded")

    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.03)


def test_a_stored_extractor_never_sees_an_image_twice(tmp_path, monkeypatch):
    seen, run_over = [], features.run_over

    def spy(network, images, places):
        seen.extend((network, image) for image in images.ids[places.numpy()].tolist())
        return run_over(network, images, places=places)

    monkeypatch.setattr(features, "run_over", spy)
    dail.run("digits", TINY | {"seed": 404}, store=tmp_path, device="cpu", quiet=True)

    assert len({digest for digest, _ in seen}) == 4
    assert len(seen) == len(set(seen))


def test_streamed_images_give_the_same_run_as_resident_ones(tmp_path, monkeypatch):
    settings = TWO_SESSIONS | {"data.augment": "cifar"}
    run_id = dail.run("digits", settings, store=tmp_path / "resident", device="cpu", quiet=True).run_id
    monkeypatch.setattr(inputs, "LARGEST_RESIDENT_BYTES", 0)
    dail.run("digits", settings, store=tmp_path / "streamed", device="cpu", quiet=True)

    assert dail.load(tmp_path / "streamed").state(run_id) == dail.load(tmp_path / "resident").state(run_id)


@pytest.mark.parametrize(
    ("images", "sizes"), [(5, [5]), (128, [128]), (129, [129]), (200, [128, 72]), (256, [128, 128]), (260, [128, 132])]
)
def test_an_epoch_is_one_pass_without_a_tiny_batch(images, sizes):
    assert batches.batch_sizes(images, 128) == sizes


def test_cifar_augmentation_is_a_crop_a_flip_and_a_brightness_of_each_images_own():
    torch.manual_seed(0)
    image = torch.randint(1, 200, (1, 8, 8, 3), dtype=torch.uint8)
    padded = TF.pad(as_floats(image)[0], [4])
    crops = [TF.crop(padded, top, left, 8, 8) for top in range(9) for left in range(9)]
    candidates = torch.stack([*crops, *map(TF.hflip, crops)]).flatten(1)

    views = CropFlipBrighten()(image.expand(2000, -1, -1, -1)).flatten(1)
    fit, chosen = (torch.nn.functional.normalize(views) @ torch.nn.functional.normalize(candidates).T).max(dim=1)
    brightness = views.norm(dim=1) / candidates[chosen].norm(dim=1)

    assert fit.min() > 0.99999
    assert len(chosen.unique()) == len(candidates)
    assert (brightness.min(), brightness.max()) == pytest.approx((1 - 63 / 255, 1 + 63 / 255), abs=0.01)


def test_only_chosen_images_are_shifted_each_in_its_own_way():
    torch.manual_seed(0)
    image, chosen = torch.randn(1, 3, 6, 6), torch.arange(600) % 2 == 0
    padded = TF.pad(image[0], [2], padding_mode="edge")
    candidates = torch.stack([TF.crop(padded, top, left, 6, 6) for top in range(5) for left in range(5)])

    views = shifted(image.expand(600, -1, -1, -1), chosen, 2)
    matches = (views[:, None] == candidates).flatten(2).all(dim=2)

    assert (views[~chosen] == image).all()
    assert matches[chosen].any(dim=1).all()
    assert matches[chosen].any(dim=0).all()


@pytest.mark.parametrize("method", ["der", "podnet"])
def test_shifts_act_from_the_second_session(method, tmp_path):
    settings = TWO_SESSIONS | {"method.name": method, "mixture.enabled": False}
    plain, moved = (
        stored(tmp_path, "epochs", dail.run("digits", settings | {"memory.shift": shift}, store=tmp_path, quiet=True))
        for shift in (0, 2)
    )
    assert plain[:2] == [row | {"run_id": plain[0]["run_id"]} for row in moved[:2]]
    assert plain[2]["loss"] != moved[2]["loss"]


def test_resized_crops_lie_inside_the_image_and_half_are_flipped():
    torch.manual_seed(0)
    ramp = torch.arange(64, dtype=torch.uint8) * 4
    image = torch.stack([ramp.expand(64, 64), ramp[:, None].expand(64, 64), ramp.expand(64, 64)], dim=2)

    views = ResizedCropFlip()(image.expand(500, -1, -1, -1)) * 255 / 4
    # Measured between inner pixels, since the outermost may be clamped to the border.
    width = (views[:, 0, 0, -5] - views[:, 0, 0, 4]).numpy() / 55
    height = (views[:, 1, -5, 0] - views[:, 1, 4, 0]).numpy() / 55

    assert 0.4 < (width < 0).mean() < 0.6
    assert 0.079 < np.abs(width * height).min() < 0.1
    assert 0.9 < np.abs(width * height).max() < 1.001
    assert np.all((np.abs(width / height) > 0.749) & (np.abs(width / height) < 1.334))

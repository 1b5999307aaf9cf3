"""The CUDA path against the CPU's and against itself without graphs. These skip where there is no GPU."""

import pytest
import torch

import dail
from dail_core.models import networks
from dail_core.models.frozen import Frozen

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SMALL = {"data.sessions": 2, "data.max_per_pair": 33, "train.epochs": 4, "mixture.lambda_warmup": 2}


def epoch_losses(store, settings, device="cuda"):
    dail.run("digits", SMALL | settings, store=store, device=device, quiet=True)
    return dail.load(store).epochs["loss"].to_pylist()


@pytest.fixture
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_folded_network_matches_float32(dtype):
    torch.manual_seed(0)
    network = networks.resnet18(32, last_relu=False).cuda()
    images = torch.randn(200, 3, 32, 32, device="cuda").contiguous(memory_format=torch.channels_last)
    for name, parameter in network.named_parameters():
        if ".norm." in name:
            torch.nn.init.uniform_(parameter, 0.2, 1)
    network(images)
    expected = network.eval()(images).features

    assert (Frozen(network, dtype)(images.to(dtype)) - expected).norm() / expected.norm() < 0.02


@pytest.mark.parametrize("mixture", [True, False])
@pytest.mark.parametrize("method", ["replay", "der", "ucir", "podnet", "geodl", "meta_dr"])
def test_graphs_change_nothing_and_cuda_follows_the_cpu(method, mixture, tmp_path, exact_arithmetic):
    # A low rate keeps rounding differences from growing.
    settings = {"method.name": method, "mixture.enabled": mixture, "train.precision": "float32", "train.lr": 0.005}
    replayed = epoch_losses(tmp_path / "replayed", settings | {"train.cuda_graphs": True})

    assert replayed == pytest.approx(epoch_losses(tmp_path / "eager", settings), rel=0.01)
    assert replayed[:4] == pytest.approx(epoch_losses(tmp_path / "cpu", settings, "cpu")[:4], rel=0.01)


@pytest.mark.parametrize(("precision", "augment"), [("bfloat16", "cifar"), ("float16", "domainnet")])
def test_mixed_precision_learns(precision, augment, tmp_path):
    settings = {"train.precision": precision, "data.augment": augment, "data.sessions": 2, "train.epochs": 20}

    assert dail.run("digits", settings, store=tmp_path, device="cuda", quiet=True).final_accuracy > 45

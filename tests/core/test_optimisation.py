"""Schedules, optimisers, and the count of a run's arithmetic."""

import math

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import dail
from dail.testing import check_method, write_patterns
from dail_core import flops
from dail_core.backbones.small import Small
from dail_core.config import resolve
from dail_core.optimisation.optimisers import make_optimiser, orthogonalised
from dail_core.optimisation.plan import Optimisation
from dail_core.training import features
from tests.core.sessions import stored


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"train.lr_drops": [0.5]}, [1, 1, 0.1, 0.1]),
        ({"train.schedule": "linear"}, [7 / 8, 5 / 8, 3 / 8, 1 / 8]),
        ({"train.schedule": "cosine"}, [(1 + math.cos(math.pi * step / 8)) / 2 for step in (1, 3, 5, 7)]),
        ({"train.schedule": "linear", "train.warmup": 0.5}, [1 / 4, 3 / 4, 3 / 4, 1 / 4]),
        ({"train.recipe": "fast", "train.epochs": 16}, [5 / 8, 25 / 32, 15 / 32, 5 / 32]),
    ],
)
def test_the_schedules(given, expected):
    plan = Optimisation.of(resolve({"train.epochs": 4} | given).for_stage("fit", 2).train)
    assert [plan.share_of_lr(epoch, 0, 1) for epoch in range(plan.epochs)] == pytest.approx(expected)


def test_the_first_session_takes_its_own_values_and_is_shared_by_runs_that_differ_later(tmp_path):
    settings = write_patterns(tmp_path / "images") | {
        "train.first_epochs": 3,
        "train.first_lr": 0.5,
        "train.lr_drops": [],
    }
    runs = [dail.run("digits", settings | {"train.epochs": n}, store=tmp_path / "s", quiet=True) for n in (1, 2)]

    assert [(row["session"], row["lr"]) for row in stored(tmp_path / "s", "epochs", runs[0])] == [(1, 0.5)] * 3 + [
        (2, 0.1),
        (3, 0.1),
    ]
    assert runs[1].trained_images == 2 * (runs[0].trained_images - 3 * 48)


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_their_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    core = left.T @ orthogonalised(left * torch.logspace(0, -1, 6) @ right) @ right.T

    torch.testing.assert_close(core, core.diagonal().diag(), atol=1e-4, rtol=0)
    assert 0.65 < core.diagonal().min() < core.diagonal().max() < 1.25


def test_muon_moves_a_matrix_by_its_rate_and_everything_else_as_nesterov_sgd_does():
    torch.manual_seed(0)
    network, twin = torch.nn.Linear(30, 8), torch.zeros(8, requires_grad=True)
    twin.data, before = network.bias.detach().clone(), network.weight.detach().clone()
    muon = make_optimiser([*network.parameters()], Optimisation(1, 0.01, optimiser="muon", sgd_lr=0.3), network)
    sgd = torch.optim.SGD([twin], 0.3, momentum=0.85, weight_decay=0.0005, nesterov=True)
    network.weight.grad = 1000 * torch.randn(8, 30)
    for _ in range(2):
        network.bias.grad = twin.grad = torch.randn(8)
        muon.step()
        sgd.step()

    torch.testing.assert_close(network.bias, twin)
    assert float((network.weight.detach() - before).norm() / before.norm()) == pytest.approx(0.02, rel=0.3)


@pytest.mark.parametrize(("optimiser", "rate"), [("adamw", 0.01), ("muon", 0.1)])
def test_each_optimiser_learns_and_resumes(optimiser, rate):
    settings = {"train.optimiser": optimiser, "train.lr": rate, "train.schedule": "cosine", "mixture.enabled": False}
    assert min(check_method("replay", settings).values()) > 90


def test_a_runs_arithmetic_is_what_torchs_counter_gives_its_steps_and_passes(tmp_path):
    settings = write_patterns(tmp_path / "images", train=16, test=16) | {"data.image_size": 16, "memory.size": 0}
    settings |= {"method.name": "replay", "mixture.enabled": False, "train.epochs": 5, "train.batch_size": 24}
    network, head, images = Small(16), torch.nn.Linear(64, 4, bias=False), torch.randn(2, 3, 16, 16)
    with FlopCounterMode(display=False) as forward:
        logits = head(network(images).features)
    with FlopCounterMode(display=False) as backward:
        logits.sum().backward()
    passes = (5 + 1) * 3 * 64 + (1 + 2 + 3) * 64

    found = dail.run("digits", settings, store=tmp_path / "store", device="cpu", quiet=True).flops
    assert found == pytest.approx(
        (passes * forward.get_total_flops() + 5 * 3 * 64 * backward.get_total_flops()) / 2, rel=1e-3
    )


def test_the_count_is_that_of_an_empty_store_whatever_was_found_or_cached(tmp_path):
    settings = write_patterns(tmp_path / "images") | {"train.epochs": 2, "mixture.m": 2}
    dail.run("digits", settings, store=tmp_path / "shared", quiet=True)
    shared = dail.run("digits", settings | {"mixture.beta": 2.0}, store=tmp_path / "shared", quiet=True)
    features.forget()
    alone = dail.run("digits", settings | {"mixture.beta": 2.0}, store=tmp_path / "alone", quiet=True)

    assert shared.flops == alone.flops == dail.load(tmp_path / "alone").runs["flops"][0].as_py()


def test_solves_count_by_formula():
    matrix = torch.eye(30)
    with flops.apart() as tally, flops.watched():
        torch.cholesky_solve(torch.ones(30, 2), torch.linalg.cholesky(matrix))
    assert tally.flops == pytest.approx(30**3 / 3 + 2 * 2 * 30**2)

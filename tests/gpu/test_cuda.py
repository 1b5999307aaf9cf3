"""The GPU's defaults against the plain way and the CPU. They run on a real card if there is one, or on the stand-in."""

import pytest
import torch

import dail
from dail.parts import Der, Method
from dail.testing import write_patterns
from dail_core.backbones.resnet18 import Resnet18
from dail_core.config import PRESETS, resolve
from dail_core.models import conv
from dail_core.models.frozen import Frozen
from dail_core.optimisation.step import Step
from dail_core.registry.built_in import built_in
from dail_core.runs.card_trial import check_card
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.training import card_check, checkpoints, features
from dail_core.training.compute import compute_stage
from tests.core.sessions import TRAINED, stored

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

# Low rates keep rounding from growing.
SMALL = {"data.split": "NCD", "data.sessions": 2, "data.image_size": 12, "memory.size": 12, "mixture.m": 2}
SMALL |= {"mixture.lambda_warmup": 1, "train.epochs": 2, "train.batch_size": 24, "train.lr": 0.005}
SMALL |= {"method.inner_lr": 0.001}
PLAIN = {"train.precision": "float32", "train.cuda_graphs": False}
DRAWS_ON_THE_DEVICE = ("meta_dr", "er", "dark_replay")
CLOSED_FORM = [name for name, head in built_in("head").items() if head.is_closed_form]


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("patterns"), test=2) | SMALL


@pytest.fixture
def run(patterns, tmp_path):
    def run(settings, device="cuda"):
        result = dail.run("digits", patterns | settings, store=tmp_path, device=device, quiet=True)
        results = dail.load(tmp_path)
        result.losses = results.table("epochs", [result.run_id])["loss"].to_pylist()
        result.precision = results.run(result.run_id)["precision"]
        return result

    return run


@pytest.fixture
def new_card(monkeypatch, tmp_path):
    monkeypatch.setattr(card_check, "cache_folder", lambda: tmp_path / "cache")
    features.forget()
    yield
    features.forget()


@pytest.mark.parametrize("case", TRAINED)
def test_every_method_passes_the_check_and_follows_the_plain_way(case, run):
    settings = TRAINED[case]
    fast, name = run(settings), settings["method.name"]
    plain = run(settings | PLAIN) if name in DRAWS_ON_THE_DEVICE else run(settings, "cpu")

    assert (fast.notes, fast.precision) == ([], "float32" if name == "meta_dr" else "bfloat16")
    assert fast.losses == pytest.approx(plain.losses, rel=0.04)
    assert fast.flops == pytest.approx(plain.flops, rel=0.1)


@pytest.mark.parametrize("head", CLOSED_FORM)
def test_every_read_out_gives_what_it_does_on_a_cpu(head, run):
    settings = {"mixture.enabled": False, "method.read_out": head, "method.projection": 300}
    assert run(settings).accuracy == pytest.approx(run(settings, "cpu").accuracy, abs=9)


@pytest.mark.parametrize(
    "settings",
    [
        {"train.optimiser": "adamw", "train.schedule": "cosine", "train.lr": 0.0005, "data.augment": "cifar"},
        {"train.optimiser": "muon", "train.schedule": "linear", "data.augment": "domainnet", "memory.shift": 1},
        {"train.recipe": "fast", "train.epochs": 8, "train.precision": "float16"},
    ],
    ids=["adamw", "muon", "float16"],
)
def test_graphs_follow_the_schedule_and_draw_the_same_views(settings, run):
    fast = run(settings)
    assert fast.notes == []
    assert fast.losses == pytest.approx(run(settings | PLAIN).losses, rel=0.04)


def test_float32_as_torch_runs_it_follows_the_cpu(run):
    """Its convolutions round to TF32 on most cards."""
    assert run(PLAIN).losses == pytest.approx(run({}, "cpu").losses, rel=0.01)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_folded_network_matches_float32(dtype):
    torch.manual_seed(0)
    network = Resnet18(8).cuda()
    images = torch.randn(20, 3, 8, 8, device="cuda").contiguous(memory_format=torch.channels_last)
    for name, parameter in network.named_parameters():
        if ".norm." in name:
            torch.nn.init.uniform_(parameter, 0.2, 1)
    network(images)
    expected = network.eval()(images).features

    assert (Frozen(network, dtype)(images) - expected).norm() / expected.norm() < 0.02


class Stray(Method):
    def losses(self, model, output, batch):
        return {"stray": (output.features * torch.ones(model.width)).mean()}


class Waits(Method):
    replayable = True

    def losses(self, model, output, batch):
        return {"waited": output.features.square().mean() / max(1, int(batch.is_exemplar.sum()))}


class Counts(Method):
    """Says that it is replayable, but a graph would never see the count rise."""

    replayable = True
    steps = 0

    def losses(self, model, output, batch):
        self.steps += 1
        return {"counted": self.steps * output.features.square().mean()}


def test_a_tensor_on_the_wrong_device_is_an_error_with_its_line(run):
    with pytest.raises(dail.DailError, match=r"(?s)test_cuda.py, line \d+.*same device.*torch.ones"):
        run({"method.name": Stray})


@pytest.mark.parametrize(
    ("method", "cause", "precision"),
    [(Counts, "loss.counted differs", "float32"), (Waits, "synchronizing", "bfloat16")],
)
def test_steps_that_a_graph_cannot_replay_are_not_replayed(method, cause, precision, run, new_card, capsys):
    guarded = run({"method.name": method, "data.sessions": 1})

    assert cause in guarded.notes[-1]
    assert guarded.notes[-1] in capsys.readouterr().err
    assert guarded.losses == pytest.approx(run({"method.name": method, "data.sessions": 1} | PLAIN).losses, rel=0.02)
    assert guarded.precision.startswith(precision)


class Ramps(Der):
    """Its count rises too slowly for six steps to show."""

    steps = 0

    def losses(self, model, output, batch):
        self.steps += 1
        return {"ramp": 0.001 * self.steps + 0 * output.features.mean()}


def test_a_users_code_is_not_replayed_on_its_parents_word(run, tmp_path):
    result = run({"method.name": Ramps, "data.sessions": 1})
    assert stored(tmp_path, "epochs", result)[-1]["loss.ramp"] == pytest.approx(0.001 * (7 + 8 + 9 + 10 + 11 + 12) / 6)


def test_a_card_that_computes_wrongly_in_16_bits_is_found_out_once(run, new_card, monkeypatch):
    finish, checks, compare = conv._finish, [], card_check.compare
    monkeypatch.setattr(conv, "_finish", lambda it, *rest: finish(it if it.itemsize == 4 else it.flip(1), *rest))
    monkeypatch.setattr(card_check, "compare", lambda *args: checks.append(1) or compare(*args))
    guarded = run({})
    first_checks = len(checks)

    assert guarded.precision == "float32"
    assert "did not agree with the plain way" in guarded.notes[0]
    assert guarded.losses == pytest.approx(run(PLAIN).losses, rel=1e-3)
    assert run({"seed": 7, "mixture.eta": 0.3}).precision == "float32"
    assert len(checks) == first_checks


def test_the_loss_scale_of_float16_survives_an_interruption(patterns, tmp_path, monkeypatch):
    settings = patterns | {"train.precision": "float16", "train.cuda_graphs": False, "train.epochs": 3}
    stage = plan_run(resolve(PRESETS["digits"], settings), Backend.detect("cuda")).stage("fit", 1, None)
    files, epochs, restored, restore = Files(tmp_path, create=True), [], [], Step.restore

    def interrupt(images):
        epochs.append(images)
        if len(epochs) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(
        Step, "restore", lambda step, it: (restore(step, it), restored.append(step.scaler.state_dict()))
    )
    with pytest.raises(KeyboardInterrupt):
        compute_stage(stage, files, advance=interrupt)
    resumed = compute_stage(stage, files)

    assert restored[0]["_growth_tracker"] == 2 * epochs[0] // 24
    assert resumed.trained_images == epochs[0]


@pytest.mark.stress
def test_the_papers_networks_pass_the_check(new_card):
    assert [(check.agrees, check.detail) for check in check_card() if not check.agrees] == []

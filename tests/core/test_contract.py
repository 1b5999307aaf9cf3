"""What every method must do, with and without the mixture, on every kind of split."""

import pytest

from dail_core.config import PRESETS, resolve
from dail_core.progress import unwatched
from dail_core.runs.plan import plan_run
from dail_core.runs.walk import compute_here, walk_to_end
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.store.reader import Results
from dail_core.training import checkpoints, features
from tests.core.sessions import METHODS, stored, write_patterns

EPOCHS, BUDGET = 10, 19
QUICK = {
    "data.image_size": 12,  # so that the last feature map has several pixels
    "data.sessions": 2,
    "memory.size": BUDGET,
    # An extractor that has seen two patterns maps the new ones onto them, and the published weights hold them there.
    "method.less_forget_weight": 1.0,
    "method.geodesic_weight": 1.0,
    "mixture.m": 3,
    "mixture.lambda_warmup": 2,
    "train.epochs": EPOCHS,
    "train.batch_size": 24,
    "train.lr_drops": [0.8],
}


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("patterns"), classes=4, domains=2, train=18)


def walk(settings, store, advance=unwatched):
    features._cache.clear()  # as in a new process
    files = Files(store, create=True)
    run = plan_run(resolve(PRESETS["digits"], settings), Backend.detect("cpu"))
    return walk_to_end(run, files, compute_here(files, advance=advance))


def stop_after(epochs):
    left = iter(range(epochs, -1, -1))

    def advance(images):
        if not next(left):
            raise KeyboardInterrupt

    return advance


def untimed(rows):
    return [row | {"seconds": None} for row in rows]


@pytest.mark.parametrize("split", ["NC", "ND", "NCD"])
@pytest.mark.parametrize("mixture", [False, True], ids=["plain", "mixture"])
@pytest.mark.parametrize("method", METHODS)
def test_it_learns_keeps_to_the_budget_and_resumes_exactly(method, mixture, split, patterns, tmp_path, monkeypatch):
    settings = patterns | QUICK | {"method.name": method, "mixture.enabled": mixture, "data.split": split}
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run = walk(settings, whole)

    assert run.final_accuracy >= 80, "knowing one session's pairs and guessing at the other's gives about 62%"
    assert [row["exemplars"] for row in stored(whole, "sessions", run)] == [BUDGET, BUDGET]

    # Inside the last session, where imprinting, auxiliary heads and distillation are all in play.
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        walk(settings, broken, stop_after(EPOCHS + 3))
    resumed = walk(settings, broken)

    assert resumed.trained_images == (EPOCHS - 3) * (72 + BUDGET)
    assert Results(broken).state(resumed.run_id) == Results(whole).state(run.run_id)
    assert untimed(stored(broken, "epochs", resumed)) == untimed(stored(whole, "epochs", run))
    assert resumed.accuracy == run.accuracy


def test_assignments_counted_in_the_steps_survive_an_interruption(patterns, tmp_path, monkeypatch):
    settings = patterns | QUICK | {"data.split": "NCD", "mixture.assign_in_step": True}
    run = walk(settings, tmp_path / "whole")

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        walk(settings, tmp_path / "broken", stop_after(EPOCHS + 3))
    resumed = walk(settings, tmp_path / "broken")

    assert Results(tmp_path / "broken").state(resumed.run_id) == Results(tmp_path / "whole").state(run.run_id)

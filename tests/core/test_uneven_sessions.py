"""Sessions, memories and batches of the sizes at which incremental learners are known to break."""

import gc
import json
from collections import Counter
from statistics import fmean

import pytest
import torch

import dail
from dail.cli import main
from dail.testing import write_patterns
from dail_core.errors import Diverged
from dail_core.training import features
from tests.core.sessions import PAPERS_METHODS, stored
from tests.support import TINY

PLAIN_REPLAY = {"method.name": "replay", "mixture.enabled": False}
every_method = pytest.mark.parametrize("method", PAPERS_METHODS)
either_head = pytest.mark.parametrize("mixture", [False, True], ids=["plain", "mixture"])


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return TINY | write_patterns(tmp_path_factory.mktemp("patterns"), classes=10, domains=2, train=6, test=2)


def train(store, settings):
    return dail.run("digits", settings, store=store, device="cpu", quiet=True)


@either_head
@every_method
def test_sessions_of_5_1_and_3_classes_then_no_new_class_then_both(method, mixture, patterns, tmp_path):
    sessions = [["00", "10", "20", "30", "40"], ["50"], ["60", "70", "80"], ["01", "11"], ["90", "21"]]
    rows = [f"{number},c{c},domain{d}" for number, pairs in enumerate(sessions, start=1) for c, d in pairs]
    (split := tmp_path / "split.csv").write_text("\n".join(["session,class,domain", *rows]))
    store = tmp_path / "store"
    run = train(store, patterns | {"method.name": method, "mixture.enabled": mixture, "data.split": str(split)})

    assert [row["classes"] for row in stored(store, "sessions", run)] == [5, 6, 9, 9, 10]
    last = [cell for cell in stored(store, "cells", run) if cell["session"] == 5]
    assert len(last) == 13
    assert all(cell["exemplars"] for cell in last), "every domain of every class is in the memory"


@pytest.mark.parametrize(("classes", "sessions"), [(4, 2), (20, 4)])
def test_a_runs_accuracy_and_forgetting_follow_from_its_counts(classes, sessions, tmp_path):
    data = write_patterns(tmp_path / "images", classes, domains=1, train=8, test=list(range(1, classes + 1)))
    split = {"data.split": "NC", "data.sessions": sessions, "memory.size": 0, "train.epochs": 8, "train.batch_size": 8}
    run = train(store := tmp_path / "store", data | split | PLAIN_REPLAY)

    cells, curves = stored(store, "cells", run), {}
    for row in stored(store, "sessions", run):
        own = [cell for cell in cells if cell["session"] == row["session"]]
        assert len(own) == row["session"] * classes // sessions
        assert all(cell["test_images"] == int(cell["class"][1:]) + 1 for cell in own)
        right, tested = (sum(cell[column] for cell in own) for column in ("correct", "test_images"))
        assert row["accuracy"] == pytest.approx(100 * right / tested)
        for cell in own:
            curves.setdefault(cell["class"], []).append(100 * cell["correct"] / cell["test_images"])
    forgetting = fmean(max(curve[:-1]) - curve[-1] for curve in curves.values() if len(curve) > 1)
    (summary,) = dail.load(store).runs.to_pylist()
    assert summary["forgetting"] == pytest.approx(forgetting)
    assert forgetting > 50
    assert summary["average_accuracy"] == pytest.approx(fmean(run.accuracy))


def test_another_seed_gives_other_weights_but_the_same_sessions(patterns, tmp_path):
    runs = [train(tmp_path, patterns | {"seed": seed, "data.split": "NCD", "data.sessions": 2}) for seed in (1, 2)]
    results = dail.load(tmp_path)
    first, second = (results.state(run.run_id) for run in runs)
    assert not {*first.extractors, first.head} & {*second.extractors, second.head}
    assert len(set(results.runs["split"].to_pylist())) == 1


def test_a_memory_size_in_a_file_stands_beside_a_flag(patterns, tmp_path, capsys):
    file, store = tmp_path / "run.toml", tmp_path / "store"
    file.write_text(
        f"base = 'digits'\ndata.source = '{patterns['data.source']}'\ndata.image_size = 8\nmemory.size = 23"
    )
    main(["run", str(file), "--train.epochs", "1", "--store", str(store), "--json"])

    results = dail.load(store)
    (run,) = results.runs.to_pylist()
    assert run["run_id"] == json.loads(capsys.readouterr().out)["run_id"]
    assert results.sessions["exemplars"].to_pylist() == [23, 23]
    assert (run["train.epochs"], run["train.batch_size"], run["model.backbone"]) == (1, 64, "small")


@pytest.mark.parametrize(("method", "mixture"), [("der", True), ("der", False), ("podnet", False), ("ucir", True)])
def test_classes_of_3_and_100_images_under_any_budget(method, mixture, tmp_path):
    data = write_patterns(tmp_path / "images", classes=2, domains=2, train=[3, 100])
    settings = TINY | data | {"data.max_per_pair": None, "method.name": method, "mixture.enabled": mixture}
    for size, expected in {0: [0, 0], 1: [1, 0], 180: [6, 174], 10_000: [6, 200]}.items():
        run = train(store := tmp_path / "store", settings | {"memory.size": size, "train.epochs": 1})
        kept = Counter()
        for cell in stored(store, "cells", run):
            kept[cell["session"], cell["class"]] += cell["exemplars"]
        assert kept[1, "c0"] + kept[1, "c1"] == min(size, 103)
        assert [kept[2, "c0"], kept[2, "c1"]] == expected


def test_on_new_classes_replay_with_a_memory_wins_by_a_wide_margin(tmp_path):
    settings = PLAIN_REPLAY | {"data.image_size": 8, "data.max_per_pair": 30, "data.split": "NC", "train.epochs": 8}
    without, with_memory = (train(tmp_path, settings | {"memory.size": size}).final_accuracy for size in (0, 200))
    assert without < 25
    assert with_memory > without + 30


@pytest.mark.parametrize("counts", [[64, 65], [2, 3]])
@every_method
def test_129_and_5_images_train_at_batch_128(method, counts, tmp_path):
    """The last map of an 8-pixel image has one pixel, so BatchNorm would raise on a batch of one."""
    data = write_patterns(tmp_path / "images", classes=2, domains=2, train=counts)
    settings = {"method.name": method, "memory.size": 0, "train.epochs": 1, "train.batch_size": 128}
    assert train(tmp_path / "store", data | settings).trained_images == 2 * sum(counts)


def live_tensor_bytes():
    gc.collect()
    # Not the stand-ins without memory that an earlier torch.export may have left.
    return sum(value.nbytes for value in gc.get_objects() if type(value) in (torch.Tensor, torch.nn.Parameter))


def test_over_ten_sessions_an_epoch_stays_one_pass_and_no_tensors_pile_up(patterns, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "CACHE_BYTES", 0)  # it is meant to grow, up to its limit
    settings = patterns | {"method.name": "ucir", "data.split": "NCD", "data.sessions": 10}
    train(tmp_path, settings | {"data.sessions": 2})
    before = live_tensor_bytes()
    run = train(tmp_path, settings)

    passed = [row["trained_images"] for row in stored(tmp_path, "sessions", run)]
    assert passed == [2 * (12 + min(12 * earlier, 40)) for earlier in range(10)]
    assert live_tensor_bytes() <= before


@either_head
@every_method
def test_a_huge_rate_without_clipping_fails_the_run_with_its_cause(method, mixture, patterns, tmp_path):
    reckless = {"train.lr": 1e6, "train.clip_norm": 0, "train.epochs": 20, "train.batch_size": 8}
    with pytest.raises(Diverged, match=r"not finite.*train\.lr"):
        train(tmp_path, patterns | reckless | {"method.name": method, "mixture.enabled": mixture})
    (run,) = dail.load(tmp_path).runs.to_pylist()
    assert (run["status"], run["final_accuracy"]) == ("failed", None)
    assert "not finite" in run["error"]

"""Trackers, and what leaves the machine. W&B's and MLflow's clients run only in a network that has just loopback."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dail
from dail.cli import main
from tests.cluster.processes import Family, loopback_only, outcomes, run_in
from tests.core.pictures import QUICK, paint, two_domains
from tests.support import TINY, as_flags

SETTINGS = QUICK | {"data.source": "photos", "train.epochs": 2}
SCRIPT = f"""
import json, os, sys
import dail
from dail.cli import main

space = {{"name": "sizes", "set": {SETTINGS!r}, "grid": {{"memory.size": [12, 24]}}}}
run = dail.run("digits", {SETTINGS!r}, device="cpu").run_id
for words in (
    ["predict", run, "photos"], ["evaluate", run, "photos"], ["tag", run, "mine"], ["diff", run, run], ["status"],
    ["table"], ["data", "check", "photos"], ["pack"], ["delete", run, "--dry-run"],
):
    assert main(words) == 0
unasked = {{"modules": sorted({{"wandb", "mlflow", "tensorboard"}} & set(sys.modules)), "files": sorted(os.listdir())}}

dail.sweep(space, ray=False, device="cpu", track=["tensorboard", "wandb:mine", "mlflow:mine"])
with open("unasked.json", "w") as file:
    json.dump(unasked, file)
"""
READ_WANDB = """
import glob, json
from wandb.proto.wandb_internal_pb2 import Record

def records(content):
    place, pieces = 7, b""
    while place < len(content):
        if (left := -place % 32768) and left < 7:
            place += left
        size, kind = int.from_bytes(content[place + 4 : place + 6], "little"), content[place + 6]
        pieces, place = pieces + content[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""

def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}

runs = {}
for path in glob.glob("wandb/offline-run-*/*.wandb"):
    every = list(records(open(path, "rb").read()))
    run = next(it.run for it in every if it.HasField("run"))
    history = [values(it.history.item) for it in every if it.HasField("history")]
    runs[run.run_id] = [run.project, run.run_group, list(run.tags), values(run.config.update), history]
print(json.dumps(runs))
"""


def offline(folder):
    (folder / "home").mkdir(exist_ok=True)
    # MLflow turns its reports off where it sees a test, which would hide whether dail does.
    usual = {name: os.environ[name] for name in os.environ if name.startswith(("PATH", "PYTHON", "DAIL", "OMP", "LD_"))}
    return usual | {"HOME": str(folder / "home"), "WANDB_MODE": "offline", "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    folder = tmp_path_factory.mktemp("trackers")
    two_domains(folder / "photos")
    strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,sendto,sendmsg,sendmmsg,execve"]
    with loopback_only(folder) as inside:
        with Family([*inside, *strace, sys.executable, "-c", SCRIPT], folder, env=offline(folder)) as script:
            assert script.first.wait(600) == 0, script.errors.read_text()
            assert "lacks" not in script.errors.read_text(), script.errors.read_text()
            assert script.members() == []
        yield SimpleNamespace(folder=folder, inside=inside, results=dail.load(folder / "results"))


def curves_of(results, run_id):
    accuracy, loss = results.table("sessions", [run_id])["accuracy"], results.table("epochs", [run_id])["loss"]
    return {"session/accuracy": pytest.approx(accuracy.to_pylist()), "train/loss": pytest.approx(loss.to_pylist())}


def assert_in_tensorboard(folder, results):
    for run_id in results.runs["run_id"].to_pylist():
        events = EventAccumulator(str(folder / f"der-{run_id}")).Reload()
        for name, values in curves_of(results, run_id).items():
            assert [event.value for event in events.Scalars(name)] == values
        assert events.Scalars("result/final_accuracy")[0].value == pytest.approx(results.run(run_id)["final_accuracy"])


def assert_in_mlflow(folder, results):
    query = """SELECT metrics.value FROM metrics JOIN tags USING (run_uuid) JOIN runs USING (run_uuid)
        WHERE tags.value = ? AND metrics.key = ? AND status = 'FINISHED' ORDER BY step"""
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        for run_id in results.runs["run_id"].to_pylist():
            for name, values in curves_of(results, run_id).items():
                assert [value for (value,) in database.execute(query, (run_id, name))] == values
        assert set(database.execute("SELECT value FROM params WHERE key = 'data.source'")) == {("photos",)}


def test_nothing_is_contacted_by_default_nor_by_a_tracker_that_is_offline(traced):
    trace = (traced.folder / "trace").read_text()
    assert "dail.trackers.follower" in trace
    assert [line for line in trace.splitlines() if "AF_INET" in line] == []
    unasked = json.loads((traced.folder / "unasked.json").read_text())
    assert unasked["modules"] == []
    assert {"wandb", "mlflow.db", "tensorboard"}.isdisjoint(unasked["files"])


def test_each_tracker_gets_the_curves_of_every_run_of_a_sweep(traced):
    results = traced.results
    assert len(results.runs) == 2
    assert_in_tensorboard(traced.folder / "tensorboard", results)
    assert_in_mlflow(traced.folder, results)
    sent = json.loads(run_in(traced.inside, sys.executable, "-c", READ_WANDB, env=offline(traced.folder)).stdout)
    for run in results.runs.to_pylist():
        project, group, tags, config, history = sent[run["run_id"]]
        assert (project, group, tags, config["memory.size"]) == ("mine", "sizes", run["tags"], run["memory.size"])
        for name, values in curves_of(results, run["run_id"]).items():
            assert [row[name] for row in history if name in row] == values
    # Neither a path, nor the packages or the output of a process.
    for file in (traced.folder / "wandb").glob("offline-run-*/*.wandb"):
        assert str(traced.folder).encode() not in file.read_bytes()
        assert list((file.parent / "files").iterdir()) == []


@pytest.mark.stress
def test_sending_again_doubles_nothing(traced):
    words = sys.executable, "-m", "dail", "track", "sizes", "--to", "mlflow:mine", "--to", "tensorboard"
    run_in(traced.inside, *words, env=offline(traced.folder))
    assert_in_tensorboard(traced.folder / "tensorboard", traced.results)
    assert_in_mlflow(traced.folder, traced.results)


@pytest.mark.stress
def test_a_sweep_on_ray_outlasts_trackers_whose_servers_are_down(tmp_path):
    (tmp_path / "sizes.toml").write_text("[grid]\nmemory.size = [20, 40]\n")
    down = {"WANDB_MODE": "online", "WANDB_BASE_URL": "http://127.0.0.1:9", "MLFLOW_TRACKING_URI": "http://127.0.0.1:9"}
    flags = as_flags({name: value for name, value in TINY.items() if name != "memory.size"})
    flags += (word for name in ("wandb", "mlflow", "tensorboard") for word in ("--track", name))
    words = [sys.executable, "-m", "dail", "sweep", "sizes.toml", "--json", "--max-workers", 1, *flags]
    with loopback_only(tmp_path) as inside, Family([*inside, *words], tmp_path, env=offline(tmp_path) | down) as sweep:
        assert [run["status"] for run in sweep.result()["runs"]] == ["finished"] * 2
        assert all(f"{name} lacks some curves" in sweep.errors.read_text() for name in ("wandb", "mlflow"))
    assert_in_tensorboard(tmp_path / "tensorboard", dail.load(tmp_path / "results"))


def test_a_tracker_that_fails_loses_no_run_and_can_catch_up(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paint(Path("photos"))
    Path("logs").write_text("a file is in the way")
    assert main(["run", "digits", *as_flags(SETTINGS), "--device", "cpu", "--track", "tensorboard:logs"]) == 0
    (run_id,) = outcomes("results")
    assert f"dail track {run_id} --to tensorboard" in capsys.readouterr().err
    Path("logs").unlink()
    assert main(["track", run_id, "--to", "tensorboard:logs"]) == 0
    assert_in_tensorboard(Path("logs"), dail.load())


def test_a_tracker_that_is_unknown_or_not_installed_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    for name, message in {
        "neptune": "give tensorboard",
        "wandb": r"dail\[wandb\]",
        "mlflow:http://a": "no URI",
    }.items():
        with pytest.raises(dail.BadInput, match=message):
            dail.run("digits", TINY, store=tmp_path / "results", track=name)
    assert list(tmp_path.iterdir()) == []

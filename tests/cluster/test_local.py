"""One traced sweep on the private Ray, and all that it shows."""

import ipaddress
import os
import re
import shutil
import sys
from types import SimpleNamespace

import pytest

import dail
from tests.cluster.processes import TROUBLE, Family, alone, loopback_only, outcomes
from tests.support import SHORT

LEARNS = {"data.sessions": 2, "train.epochs": 12, "mixture.enabled": False}
SPACE = {
    "set": SHORT,
    "rows": [
        {"label": "low", "mixture.delta": 0.05},
        {"label": "high", "mixture.delta": 2.0},
        {"label": "diverges", "train.lr": 1e12, "train.clip_norm": 0, "mixture.enabled": False},
        {"label": "raises", "method.file": str(TROUBLE), "method.name": "Trouble", "method.options.kind": "raise"},
        {"label": "own files", "method.file": str(TROUBLE), "method.name": "Trouble"},
        {"label": "two workers", "train.workers": 2} | LEARNS,
    ],
}

SCRIPT = f"""
import json, os, signal, sys
import dail, ray.tune, ray.train, sklearn, torch  # importing scikit-learn sets two variables of its own

def process():
    return dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT), sys.excepthook

before = process()
result = dail.sweep({SPACE!r}, store="store", device="cpu", threads=1)
print(json.dumps(result.to_json() | {{"is_as_before": process() == before}}))
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    folder = tmp_path_factory.mktemp("local")
    (folder / "home").mkdir()
    strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    environment = os.environ | {"HOME": str(folder / "home"), "RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    with (
        loopback_only(folder) as inside,
        Family([*inside, *strace, sys.executable, "-c", SCRIPT], folder, env=environment) as sweep,
    ):
        output = sweep.result()
        runs = {run["label"]: run for run in output["runs"]}
        yield SimpleNamespace(folder=folder, output=output, runs=runs, left=sweep.members(), errors=sweep.errors)


def test_every_address_that_is_bound_or_contacted_is_loopback(traced):
    trace = (traced.folder / "trace").read_text()
    found = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert "bind(" in trace
    assert found
    assert [text for text in found if not ipaddress.ip_address(text.removeprefix("::ffff:")).is_loopback] == []


def test_nothing_is_left_behind_and_the_process_is_as_it_was(traced):
    assert traced.left == []
    assert list((traced.folder / "home").iterdir()) == []
    assert traced.output["is_as_before"]
    assert "Traceback" not in traced.errors.read_text()


def test_a_point_equals_the_run_alone_bit_for_bit(traced, tmp_path):
    expected = alone([SHORT | {"mixture.delta": delta} for delta in (0.05, 2.0)], tmp_path)
    assert len(expected) == 2
    assert expected.items() <= outcomes(traced.folder / "store").items()


def test_a_shared_stage_is_trained_once(traced):
    runs = [traced.runs["low"], traced.runs["high"]]
    sessions = dail.load(traced.folder / "store").table("sessions", [run["run_id"] for run in runs]).to_pylist()
    by_stage = {row["fit_key"]: row["trained_images"] for row in sessions}
    assert len(by_stage) < len(sessions)
    assert sum(run["trained_images"] for run in runs) == sum(by_stage.values())


def test_a_failed_trial_has_its_cause_and_the_others_finish(traced):
    assert [run["status"] for run in traced.runs.values()] == ["finished"] * 2 + ["failed"] * 2 + ["finished"] * 2
    assert "train.lr" in traced.runs["diverges"]["error"]
    error = traced.runs["raises"]["error"]
    assert "OutOfMemoryError: tried to allocate 1 TB" in error
    number = int(re.search(r"trouble\.py, line (\d+)", error)[1])
    assert 'raise torch.OutOfMemoryError("' in (line := TROUBLE.read_text().splitlines()[number - 1].strip())
    assert line in error


def test_two_workers_share_each_batch_of_one_run_and_learn_as_one_does(traced, tmp_path):
    dail.run("digits", SHORT | LEARNS, store=tmp_path, device="cpu", quiet=True)
    one = dail.load(tmp_path).sessions.to_pylist()
    two = dail.load(traced.folder / "store").table("sessions", [traced.runs["two workers"]["run_id"]]).to_pylist()

    assert [(row["trained_images"], row["exemplars"]) for row in two] == [
        (row["trained_images"], row["exemplars"]) for row in one
    ]
    assert one[-1]["accuracy"] > 50
    assert two[-1]["accuracy"] != one[-1]["accuracy"], "each worker normalises its own half of a batch"
    assert two[-1]["accuracy"] == pytest.approx(one[-1]["accuracy"], abs=6)

"""Sweeps that join a cluster. Its nodes are separate Ray processes inside one loopback-only network."""

import contextlib
import os
import secrets
import shlex
import signal
import sys
import tempfile
from pathlib import Path

import pytest

import dail
from dail_core.store.files import Files
from tests.cluster.processes import Family, alone, loopback_only, outcomes, stages_in, sweep_words, wait_for
from tests.support import TINY, as_flags

ROOT = Path(__file__).parents[2]
CODE = [ROOT / "dail_core", ROOT / "tune_spaces", ROOT / "cluster"]
PLUG_IN = ROOT / "examples" / "own_parts.py"
ETAS = [0.1, 0.2, 0.3, 0.4, 0.5]


class Cluster(contextlib.ExitStack):
    """Its head has no CPU to give, so all training is on other nodes."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.inside = self.enter_context(loopback_only(folder))
        home = self.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.environment = os.environ | {
            "HOME": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
            "RAY_worker_niceness": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "DAIL_CACHE": str(folder / "cache"),
        }
        self.address = None
        self.address = self.add_node(cpus=0).output.read_text().strip()

    def add_node(self, cpus=1, gpus=0, hidden=()):
        """The node sees each `hidden` folder as empty."""
        words = [sys.executable, Path(__file__).with_name("node.py"), cpus, gpus, *filter(None, [self.address])]
        script = [
            *(shlex.join(["mount", "-t", "tmpfs", "none", str(it)]) for it in hidden),
            shlex.join(map(str, words)),
        ]
        node = self.start("unshare", "-m", "sh", "-c", " && ".join(script))
        node.until(node.output.read_text)
        return node

    def start(self, *words, **variables):
        return self.enter_context(Family([*self.inside, *words], self.folder, env=self.environment | variables))

    def sweep(self, store, settings, *words, **variables):
        (self.folder / "grid.toml").write_text(f"[grid]\nmixture.eta = {ETAS}\n")
        words = sweep_words("grid.toml", "--address", self.address, "--store", store, *as_flags(settings)) + list(words)
        return self.start(*words, **variables)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.mark.stress
def test_a_sweep_outlives_a_worker_and_a_node_on_nodes_that_have_neither_its_code_nor_its_images(cluster, real_data):
    settings = TINY | {"data.source": real_data / "digits", "method.file": PLUG_IN, "method.name": "Anchor"}
    store, hidden = cluster.folder / "store", [*CODE, PLUG_IN.parent, real_data, cluster.folder / "cache" / "images"]
    hidden[-1].mkdir(parents=True)
    first = cluster.add_node(hidden=hidden)
    sweep = cluster.sweep(store, settings)

    sweep.until(lambda: stages_in(store) > 2)
    os.kill(first.members("RayTrainWorker")[0], signal.SIGKILL)
    before = stages_in(store)
    sweep.until(lambda: stages_in(store) > before + 2)
    first.kill()
    second = cluster.add_node(hidden=hidden)

    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert outcomes(store) == alone([settings | {"mixture.eta": eta} for eta in ETAS], cluster.folder / "alone")
    assert len([path for path in (cluster.folder / "cache" / "copies").iterdir() if not path.suffix]) == 1
    wait_for(lambda: not second.members("RayTrainWorker"), seconds=30)


@pytest.mark.stress
def test_what_a_cluster_cannot_do_is_refused_at_the_start(cluster):
    (private := cluster.folder / "private").mkdir()
    cluster.add_node(cpus=2, hidden=[private])

    def refusal(*words, store="store", **variables):
        return cluster.sweep(store, TINY, *words, **variables).result(status=2)["error"]

    assert "a folder that all nodes share" in refusal(store=private / "store")
    assert "there is room for 0" in refusal("--threads", 3)
    assert "needs 3 worker(s)" in refusal("--train.workers", 3)
    assert "has no GPU" in refusal("--device", "cuda")
    assert "cannot be joined" in refusal(RAY_AUTH_TOKEN="wrong")
    assert stages_in(cluster.folder / "store") == 0


@pytest.mark.stress
def test_a_killed_driver_gives_the_only_cpu_back_and_one_run_then_trains_on_it(cluster):
    node = cluster.add_node()
    endless = cluster.sweep("endless", TINY | {"train.epochs": 100_000})
    endless.until(lambda: node.members("RayTrainWorker"))
    endless.first.kill()
    wait_for(lambda: not node.members("RayTrainWorker"), seconds=90)

    words = "run", "digits", "--address", cluster.address, "--store", "store", "--json", *as_flags(TINY)
    run = cluster.start(sys.executable, "-m", "dail", *words)
    run.until(lambda: node.members("RayTrainWorker"))
    assert run.result()["trained_images"] > 0
    assert outcomes(cluster.folder / "store") == alone([TINY], cluster.folder / "alone")


@pytest.mark.stress
def test_a_node_that_joins_later_and_has_another_store_at_the_same_path_trains_nothing(cluster):
    (store := cluster.folder / "store").mkdir()
    first = cluster.add_node()
    sweep = cluster.sweep(store, TINY)
    sweep.until(lambda: sweep.errors.read_text() and list(store.glob("index/*")))
    first.kill()
    late = cluster.add_node(hidden=[store])
    Files(its_own := Path(f"/proc/{late.first.pid}/root{store}"), create=True)
    assert "sees another store" in sweep.result(status=1)["error"]
    assert stages_in(its_own) == 0


@pytest.mark.stress
def test_two_workers_with_half_a_gpu_each_fill_a_node_with_one(cluster):
    """The GPU is only a number to Ray, so the stages are computed on the CPU."""
    script = f"""
import sys, dail
from dail_cluster import remote, resources
share = resources.Share
resources.Share = lambda threads, gpus, max_workers: share(threads, 0.5, max_workers)
space = {{"set": {TINY | {"train.epochs": 100_000}}, "grid": {{"mixture.eta": {ETAS}}}}}
dail.sweep(space, store="store", address=sys.argv[1], device="cpu")
"""
    node = cluster.add_node(cpus=4, gpus=1)
    sweep = cluster.start(sys.executable, "-c", script, cluster.address)
    sweep.until(lambda: len(node.members("RayTrainWorker")) == 2 and "%" in sweep.errors.read_text())
    assert len(node.members("RayTrainWorker")) == 2
    assert dail.load(cluster.folder / "store").trials["status"].to_pylist().count("running") == 2


@pytest.mark.stress
def test_the_two_workers_of_one_run_can_be_on_two_nodes(cluster):
    nodes = [cluster.add_node(), cluster.add_node()]
    sweep = cluster.sweep("store", TINY | {"train.workers": 2})
    sweep.until(lambda: all(node.members("RayTrainWorker") for node in nodes))
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}

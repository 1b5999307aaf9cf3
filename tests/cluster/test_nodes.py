"""Sweeps that join a cluster. Its nodes are separate Ray processes inside one loopback-only network."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from dail_core.data.objects import as_source
from dail_core.store.files import Files
from tests.cluster.clusters import ETAS, Cluster, Gate, pretended_gpu
from tests.cluster.processes import alone, outcomes, stages_in, wait_for
from tests.core.vectors import blobs
from tests.support import TINY, as_flags

ROOT = Path(__file__).parents[2]
CODE = [ROOT / "dail_core", ROOT / "tune_spaces", ROOT / "cluster"]
PLUG_IN = ROOT / "examples" / "own_parts.py"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.mark.stress
def test_a_sweep_outlives_a_worker_and_a_node_on_nodes_that_have_neither_its_code_nor_its_images(cluster, real_data):
    """The second node finds a copy of the images that has been damaged."""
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
    [copy] = (path for path in (cluster.folder / "cache" / "copies").iterdir() if not path.suffix)
    copy.write_bytes(bytes(copy.stat().st_size))
    second = cluster.add_node(hidden=hidden)

    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert outcomes(store) == alone([settings | {"mixture.eta": eta} for eta in ETAS], cluster.folder / "alone")
    wait_for(lambda: not second.members("RayTrainWorker"), seconds=30)


@pytest.mark.stress
def test_feature_vectors_reach_a_node_that_cannot_see_them(cluster):
    source = Path(as_source(blobs(noise=3)))
    settings = TINY | {"data.source": source, "model.backbone": "vectors"}
    (decoded := cluster.folder / "cache" / "images").mkdir(parents=True)
    cluster.add_node(hidden=[source.parent, decoded])
    cluster.sweep(store := cluster.folder / "store", settings).result()
    assert outcomes(store) == alone([settings | {"mixture.eta": eta} for eta in ETAS], cluster.folder / "alone")


@pytest.mark.stress
def test_what_a_cluster_cannot_do_is_refused_at_the_start(cluster):
    (private := cluster.folder / "private").mkdir()
    cluster.add_node(cpus=2, hidden=[private])

    def refusal(*words, store="store", **variables):
        return cluster.sweep(store, TINY, *words, **variables).result(status=2)["error"]

    assert "a folder that all nodes share" in refusal(store=private / "store")
    assert "needs 3 worker(s)" in refusal("--train.workers", 3, "--max-workers", 2)
    assert "cannot be joined" in refusal("--address", "127.0.0.1:9")
    assert "cannot be joined" in refusal(RAY_AUTH_TOKEN="wrong")
    assert stages_in(cluster.folder / "store") == 0


@pytest.mark.stress
def test_a_cluster_that_was_started_by_hand_is_waited_for_and_trains_on_cpus_if_it_has_no_gpu(cluster):
    assert "1 GPU each" in cluster.sweep("store", TINY, "--device", "cuda", "--wait", 0).result(status=1)["error"]
    sweep = cluster.sweep("store", TINY, "--device", "auto")
    sweep.until(lambda: "Waiting up to" in sweep.errors.read_text())
    cluster.add_node()
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert "Training on CPUs" in sweep.errors.read_text()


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
@pytest.mark.parametrize(("words", "workers"), [((), 3), (("--gpus", 0.5), 2)])
def test_small_runs_share_a_gpu_by_their_load_unless_the_user_has_set_a_share(cluster, words, workers):
    cluster.environment |= pretended_gpu()
    node = cluster.add_node(cpus=4, gpus=1)
    with Gate(cluster.folder) as gate:
        sweep = cluster.sweep("store", gate.settings, "--device", "auto", "--max-workers", 4, *words)
        sweep.until(lambda: len(gate.waiting()) == workers)
        assert sorted(node.members("RayTrainWorker")) == gate.waiting()
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert re.findall(r"Each GPU now takes (\d+)", sweep.errors.read_text()) == ([] if words else ["3"])


@pytest.mark.stress
def test_the_two_workers_of_one_run_can_be_on_two_hosts_whose_names_mean_loopback(tmp_path):
    with Cluster(tmp_path, hosts=2) as cluster:
        nodes = [cluster.add_node(host=0), cluster.add_node(host=1)]
        sweep = cluster.sweep("store", TINY | {"train.workers": 2})
        sweep.until(lambda: all(node.members("RayTrainWorker") for node in nodes))
        assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}

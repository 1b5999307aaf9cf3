"""Sweeps under a live autoscaler, from a head with no CPU and no workers."""

import sys

import pytest

from tests.cluster.clusters import ETAS, Autoscaled, Gate, pretended_gpu
from tests.cluster.processes import alone, outcomes
from tests.support import TINY, as_flags

CPU_NODE, GPU_NODE = {"CPU": 1}, {"CPU": 1, "GPU": 1}


@pytest.fixture
def cluster(tmp_path):
    with Autoscaled(tmp_path) as cluster:
        yield cluster


def lose_one_of_two_nodes(cluster, sweep, gate):
    sweep.until(lambda: len(gate.waiting()) == 2)
    assert len(before := cluster.nodes()) == 2
    cluster.lose_node_of(gate.waiting()[0])
    sweep.until(lambda: len(gate.waiting()) == 3)
    assert (len(cluster.nodes()), len({*before, *cluster.nodes()})) == (2, 3)


def test_a_sweep_gets_nodes_for_its_queue_outlives_the_loss_of_one_and_gives_them_back(cluster, monkeypatch):
    cluster.launch(cpu=(CPU_NODE, 2))
    with Gate(cluster.folder) as gate:
        sweep = cluster.sweep("store", gate.settings, "--device", "auto", "--max-workers", 2)
        lose_one_of_two_nodes(cluster, sweep, gate)
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert "Training on CPUs: the cluster has no GPU, and can get none." in sweep.errors.read_text()
    cluster.expect_every_node_back()

    monkeypatch.setenv("TROUBLE_GATE", str(gate.folder))
    expected = alone([gate.settings | {"mixture.eta": eta} for eta in ETAS], cluster.folder / "alone")
    assert outcomes(cluster.folder / "store") == expected


@pytest.mark.stress
def test_auto_takes_a_gpu_node_that_is_not_yet_up_and_waits_on_when_it_is_lost(cluster):
    cluster.environment |= pretended_gpu()
    cluster.launch(cpu=(CPU_NODE, 2), gpu=(GPU_NODE, 1))
    with Gate(cluster.folder) as gate:
        sweep = cluster.sweep("store", gate.settings, "--device", "auto")
        cluster.lose_node_of(sweep.until(gate.waiting)[0])
        sweep.until(lambda: len(gate.waiting()) == 2)
        assert len(cluster.nodes()) == 1
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    assert "Training on the cluster's GPUs." in sweep.errors.read_text()


@pytest.mark.stress
def test_a_first_request_that_stays_unmet_says_what_it_waits_for_and_ends(cluster):
    cluster.launch(cpu=(CPU_NODE, 2))
    sweep = cluster.sweep("store", TINY, "--threads", 3, "--wait", 10)
    error = sweep.result(status=1)["error"]
    assert "no room for 1 worker(s) with 3 CPU thread(s) each" in error
    assert "no autoscaler can add one that fits" in error
    assert "Waiting up to" in sweep.errors.read_text()

    call = f"import dail; dail.sweep('sensitivity', address={cluster.address!r}, device='cuda', wait=3)"
    script = cluster.start(sys.executable, "-c", call)
    assert script.first.wait(120) == 1
    assert "1 GPU each" in script.errors.read_text().splitlines()[-1]
    assert cluster.nodes() == []


@pytest.mark.stress
def test_a_killed_driver_keeps_no_node(cluster):
    cluster.launch(cpu=(CPU_NODE, 1))
    with Gate(cluster.folder) as gate:
        sweep = cluster.sweep("store", gate.settings)
        sweep.until(gate.waiting)
        sweep.first.kill()
        cluster.expect_every_node_back()


@pytest.mark.stress
def test_the_sensitivity_sweep_goes_from_no_workers_through_a_lost_node_and_s3_to_a_report(cluster, real_data):
    store = cluster.bucket(secret="hush-hush")
    cluster.launch(cpu=(CPU_NODE, 2))
    small = {"data.source": real_data / "digits", "data.image_size": 16, "data.max_per_pair": 20, "train.epochs": 4}
    with Gate(cluster.folder) as gate:
        where = "--address", "auto", "--store", store, "--device", "cpu"
        sweep = cluster.dail("sweep", "sensitivity", "--base", "digits", *where, *as_flags(small | gate.method))
        lose_one_of_two_nodes(cluster, sweep, gate)
    assert {run["status"] for run in sweep.result()["runs"]} == {"finished"}
    cluster.expect_every_node_back()

    cluster.dail("report", "--store", store, "--output", "report.html").result()
    page = (cluster.folder / "report.html").read_text()
    assert "<title>sensitivity" in page
    assert "hush-hush" not in page + sweep.errors.read_text() + sweep.output.read_text()

"""`dail doctor`: its judgements, and what it finds on real nodes."""

import ipaddress
import os
import re
import shutil
import sys
from importlib.metadata import version

import pytest

import dail
from dail_cluster.findings import Card, Finding, TorchBuild, judge_disks, judge_gpu, judge_versions
from tests.cluster.clusters import Autoscaled, Cluster, Network
from tests.cluster.processes import run_in

CUDA_13 = ["sm_75", "sm_80", "sm_90", "sm_100", "compute_120"]


@pytest.mark.parametrize(
    ("cards", "build", "status", "words"),
    [
        ([Card("A10G", "580.95.05", "8.6")], TorchBuild("13.0", CUDA_13, None), "ok", "A10G, driver 580.95.05"),
        ([Card("A100", "535.1", "8.0")], TorchBuild("13.0", [], "too old"), "failed", "needs 580 or newer"),
        ([Card("A100", "535.1", "8.0")], TorchBuild("13.0", CUDA_13, None), "ok", "driver 535.1"),
        ([Card("V100", "580.1", "7.0")], TorchBuild("13.0", CUDA_13, "no image"), "failed", "no code for the V100"),
        ([Card("Next", "600.1", "13.0")], TorchBuild("13.0", CUDA_13, None), "ok", "Next"),
        ([], TorchBuild("13.0", [], "no driver"), "failed", "no driver"),
        ([Card("A10G", "580.1", "8.6")], TorchBuild(None, [], "no CUDA"), "failed", "built without CUDA"),
    ],
)
def test_a_driver_and_a_card_are_judged_against_torch(cards, build, status, words):
    found = judge_gpu(cards, build)
    assert (found.status, bool(found.remedy)) == (status, status != "ok")
    assert words in found.detail


def test_only_versions_that_stop_a_sweep_fail():
    drivers = {"python": "3.11.7", "ray": "2.61.0", "torch": "2.14.1", "numpy": "2.4", "scipy": "1.17", "timm": "1.0"}
    assert [it.status for it in judge_versions(drivers | {"torch": "2.14.0+cu126"}, drivers)] == ["ok"]
    own = drivers | {"torch": "2.13.0", "numpy": "2.3", "scipy": None, "timm": None}
    assert [it.status for it in judge_versions(own, drivers)] == ["failed", "warning", "failed", "warning"]


@pytest.mark.parametrize(("free", "status"), [(5e10, "ok"), (5e9, "warning"), (5e8, "failed")])
def test_the_fullest_disk_counts(free, status):
    found = judge_disks({"/cache": 1e12, "/store": free})
    assert (found.status, "/store" in found.detail) == (status, True)


def test_a_finding_quotes_no_secret():
    assert Finding("store", "failed", "cannot parse s3://key:hush@bucket\n").detail == "cannot parse s3://bucket"


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf"), "soon"])
def test_a_time_that_is_none_is_refused(seconds, tmp_path):
    with pytest.raises(dail.BadInput, match="number of seconds"):
        dail.doctor(store=tmp_path, limit=seconds)
    with pytest.raises(dail.BadInput, match="number of seconds"):
        dail.sweep("sensitivity", store=tmp_path, wait=seconds)


def troubles(result):
    """Without the disk's, which are this machine's own."""
    found = [it for it in result["findings"] if it["status"] != "ok" and it["subject"] != "disk"]
    assert all(it["remedy"] for it in found)
    return sorted((it["node"].partition(" ")[0], it["subject"], it["status"]) for it in found)


def test_this_machine_is_examined_through_loopback_alone(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    with Network(tmp_path) as network:
        strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
        words = sys.executable, "-m", "dail", "doctor", "--limit", 600, "--json"
        result = network.start(*strace, *words, CUDA_VISIBLE_DEVICES="").result()
    assert {"cluster", "versions", "training code", "GPU", "store", "disk"} == {
        it["subject"] for it in result["findings"]
    }
    assert result["ready"]
    assert [path.name for path in (tmp_path / "results").rglob("*") if path.is_file()] == ["dail-store.json"]
    found = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
    assert {ipaddress.ip_address(text.removeprefix("::ffff:")).is_loopback for text in found} == {True}


@pytest.mark.stress
def test_each_fault_is_found_on_the_node_that_has_it(tmp_path):
    (store := tmp_path / "store").mkdir()
    (metadata := tmp_path / "old" / "torch-2.0.0.dist-info" / "METADATA").parent.mkdir(parents=True)
    metadata.write_text("Name: torch\nVersion: 2.0.0\n")
    with Cluster(tmp_path, hosts=2) as cluster:
        doctor = "doctor", "--address", cluster.address, "--store", store, "--limit", 600
        cluster.add_node(host=1)
        assert troubles(cluster.dail(*doctor).result()) == []

        path = os.pathsep.join([str(tmp_path / "old"), *sys.path])
        cluster.add_node(host=1, gpus=1, hidden=[store], PYTHONPATH=path, CUDA_VISIBLE_DEVICES="99")
        result = cluster.dail(*doctor).result(status=1)
        assert troubles(result) == [("two", subject, "failed") for subject in ("GPU", "store", "versions")]
        assert f"Install torch {version('torch')} here." in [it["remedy"] for it in result["findings"]]

        refused = cluster.dail(*doctor, RAY_AUTH_TOKEN="hush-hush")
        assert troubles(refused.result(status=1)) == [("", "cluster", "failed")]
        assert "hush-hush" not in refused.output.read_text() + refused.errors.read_text()


@pytest.mark.stress
def test_two_nodes_that_reach_the_head_but_not_each_other_are_named(tmp_path):
    with Cluster(tmp_path, hosts=2) as cluster:
        # An address of the first host's that the second has no route to.
        run_in(cluster.hosts[0], "ip", "address", "add", "198.51.100.1/32", "dev", "wire")
        cluster.add_node(host=1)
        cluster.ips[0] = "198.51.100.1"
        cluster.add_node()
        result = cluster.dail("doctor", "--address", cluster.address, "--limit", 600).result(status=1)
    assert troubles(result) == [("two", "network", "failed")]


@pytest.mark.stress
def test_a_node_is_started_only_when_asked_for_and_no_secret_of_the_store_is_shown(tmp_path):
    with Autoscaled(tmp_path) as cluster:
        store = cluster.bucket(secret="hush-hush")
        cluster.launch(cpu=({"CPU": 1}, 2))

        def doctor(store, *words, status=0):
            command = cluster.dail("doctor", "--address", cluster.address, "--store", store, "--limit", 600, *words)
            result = command.result(status)
            assert "hush-hush" not in command.output.read_text() + command.errors.read_text()
            return troubles(result)

        absent = store.replace("@bucket", "@absent")
        assert doctor(absent, status=1) == [("", "cluster", "warning"), ("", "store", "failed")]
        assert cluster.nodes() == []
        assert doctor(store, "--wait", 600) == []
        assert len(cluster.nodes()) == 1

"""Examines all the nodes of a cluster at once, within a time limit."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from dail_cluster.connection import connect
from dail_cluster.demand import first_room
from dail_cluster.examiner import Examiner, installed_versions
from dail_cluster.findings import Finding, Status
from dail_cluster.probes import probe_in
from dail_cluster.resources import Share, live_nodes, on_node
from dail_core.errors import DailError
from dail_core.store.files import Files, Location

SLIVER_OF_A_GPU = 0.01
CALLS_AT_ONCE = 8


def examine(address: str | None, store: Location, wait: float | None, limit: float) -> list[Finding]:
    """Waiting `wait` seconds for a worker's node does not count towards the `limit`."""
    deadline = time.monotonic() + limit
    findings: list[Finding] = []
    with contextlib.ExitStack() as stack:
        try:
            can_grow = stack.enter_context(connect(address))
        except DailError as error:
            remedy = "Run this on a node of the cluster, with its address and, in RAY_AUTH_TOKEN, its token."
            return [Finding("cluster", "failed", str(error), remedy), *_open_store(store, stack)[0]]
        if wait is not None and can_grow:
            asked = time.monotonic()
            findings += _ask_for_a_node(wait)
            deadline += time.monotonic() - asked
        findings.append(_size_of_cluster())

        nodes = [stack.enter_context(_Node(name, facts, deadline)) for name, facts in _named_nodes().items()]
        opened, probe = _open_store(store, stack)
        for node in nodes:
            node.ask_about_storage(probe)
        # Half of the time that is left, so that one silent node leaves the others time to try each other.
        patience = (deadline + time.monotonic()) / 2
        ports = {node.name: port for node in nodes if (port := node.port(patience))}
        for node in nodes:
            if others := {name: port for name, port in ports.items() if name != node.name}:
                node.ask("network", others)
        on_cpus = [node.findings() for node in nodes]
        on_gpus = [node.gpu_findings() for node in nodes]
        return findings + opened + [it for cpu, gpu in zip(on_cpus, on_gpus, strict=True) for it in cpu + gpu]


class _Node(contextlib.ExitStack):
    """Entering it starts the checks that need no store and no other node."""

    def __init__(self, name: str, facts: dict[str, Any], deadline: float) -> None:
        super().__init__()
        self.name, self._facts, self._deadline = name, facts, deadline
        self._calls: dict[str, Any] = {}
        self._examiner = self._start(max_concurrency=CALLS_AT_ONCE)
        self._port = self._examiner.listen.remote(facts["NodeManagerAddress"])
        self.ask("versions", installed_versions())
        if facts["Resources"].get("CPU"):
            self.ask("training_code")
        self._gpu_calls: list[Any] = []
        if facts["Resources"].get("GPU"):
            # An examiner of its own, which has to queue if other work holds the GPUs.
            on_gpu = self._start(num_gpus=SLIVER_OF_A_GPU)
            self._gpu_calls = [on_gpu.gpu.remote(), on_gpu.fast_path.remote()]
        else:
            self.ask("uncounted_gpus", subject="GPU")

    def ask(self, check: str, *arguments: Any, subject: str = "") -> None:
        self._calls[subject or check.replace("_", " ")] = getattr(self._examiner, check).remote(*arguments)

    def ask_about_storage(self, probe: tuple[Files, str] | None) -> None:
        if probe:
            self.ask("store", probe[0].location, probe[1])
        self.ask("disk", [str(probe[0])] if probe and "://" not in probe[0].location else [])

    def port(self, deadline: float) -> Any:
        with contextlib.suppress(RayError):
            return ray.get(self._port, timeout=max(0, deadline - time.monotonic()))
        return None

    def findings(self) -> list[Finding]:
        late = "Look at the node's load and at Ray's logs there, or raise --limit."
        return [it for subject, call in self._calls.items() for it in self._answer(subject, call, "failed", late)]

    def gpu_findings(self) -> list[Finding]:
        if not self._gpu_calls:
            return []
        late = "Other work may hold the GPUs. Try again when one is free, or raise --limit."
        found = self._answer("GPU", self._gpu_calls[0], "warning", late)
        if found[0].status == "ok":
            found += self._answer("fast path", self._gpu_calls[1], "warning", "Raise --limit. Training checks it too.")
        return found

    def _answer(self, subject: str, call: Any, if_late: Status, remedy_if_late: str) -> list[Finding]:
        try:
            found: list[Finding] = ray.get(call, timeout=max(0, self._deadline - time.monotonic()))
        except GetTimeoutError:
            found = [Finding(subject, if_late, "No answer came in time.", remedy_if_late)]
        except RayError as error:
            cause = repr(error.cause) if isinstance(error, RayTaskError) else str(error)[-300:]
            found = [Finding(subject, "failed", cause, "Install dail's libraries here as where the command runs.")]
        return [replace(finding, node=self.name) for finding in found]

    def _start(self, **options: Any) -> Any:
        actor: Any = ray.remote(Examiner)
        examiner = actor.options(num_cpus=0, label_selector=on_node(self._facts["NodeID"]), **options).remote()
        self.callback(ray.kill, examiner)
        return examiner


def _named_nodes() -> dict[str, dict[str, Any]]:
    nodes = [node for node in ray.nodes() if node["Alive"]]
    hosts = Counter(node["NodeManagerHostname"] for node in nodes)

    def name(node: dict[str, Any]) -> str:
        host = node["NodeManagerHostname"]
        return f"{host} ({node['NodeManagerAddress'] if hosts[host] == 1 else '…' + node['NodeID'][-8:]})"

    return dict(sorted((name(node), node) for node in nodes))


def _ask_for_a_node(wait: float) -> Iterator[Finding]:
    try:
        with first_room(Share(1, 1), 1, wait, instead=Share(1, 0)):
            pass
    except DailError as error:
        yield Finding("cluster", "failed", str(error), "`ray status` shows why no node came.")


def _size_of_cluster() -> Finding:
    nodes = live_nodes().values()
    cpus, gpus = (sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU"))
    detail = f"{len(nodes)} node(s) with {cpus:g} CPU(s) and {gpus:g} GPU(s)"
    if cpus:
        return Finding("cluster", "ok", detail)
    remedy = "No node that could train is up to be examined. --wait SECONDS asks an autoscaler for one first."
    return Finding("cluster", "warning", detail, remedy)


def _open_store(store: Location, stack: contextlib.ExitStack) -> tuple[list[Finding], tuple[Files, str] | None]:
    """Also gives the store and the name of a file in it that was just written."""
    try:
        files = Files(store, create=True, patient=False)
        probe = stack.enter_context(probe_in(files))
    except DailError as error:
        remedy = "Check the folder or the URI, that the bucket exists, and this shell's credentials."
        return [Finding("store", "failed", str(error), remedy)], None
    return [Finding("store", "ok", f"the command reads and writes {files}")], (files, probe)

"""Questions that only a cluster's own nodes can answer."""

import contextlib
import platform
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from dail_cluster.demand import first_room
from dail_cluster.resources import Share, live_nodes, on_node, this_node
from dail_core.errors import BadInput, DailError, StoreFailed
from dail_core.progress import say
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.address import Address
from dail_core.store.files import Files, unique_name


def cluster_backend(device: DeviceChoice, share: Share, wait: float) -> Backend:
    """The workers' arithmetic, which the driver's node may not share: it often has no GPU."""
    with first_room(share, 1, wait, instead=replace(share, gpus=0) if device == "auto" else None) as room:
        if room is None:
            say("Training on CPUs: the cluster has no GPU, and can get none.")
            return Backend.detect("cpu")
        there = PlacementGroupSchedulingStrategy(room)
        detect: Any = ray.remote(num_cpus=0, num_gpus=share.gpus, max_calls=1, scheduling_strategy=there)(_detect_gpu)
        found: Backend | BadInput = ray.get(detect.remote())
    if isinstance(found, BadInput):
        raise found
    if device == "auto":
        say("Training on the cluster's GPUs.")
    return found


@contextlib.contextmanager
def probed_store(files: Files, share: Share) -> Iterator[str]:
    """Refuses a store unless each other node that can hold a worker reads a file that was just written.

    Yields the file's name, which stays for the workers of nodes that join later.
    """
    nodes = [node for node, resources in live_nodes().items() if node != this_node() and share.fitting_on(resources)]
    with probe_in(files) as name:
        look: Any = ray.remote(num_cpus=0)(_problem_with)
        for call in [look.options(label_selector=on_node(node)).remote(files.location, name) for node in nodes]:
            if problem := _unless_lost(call, nodes):
                raise BadInput(problem)
        yield name


@contextlib.contextmanager
def probe_in(files: Files) -> Iterator[str]:
    """The name of a file that only this store holds."""
    files.write(name := f"probes/{unique_name()}", b"")
    try:
        yield name
    except KeyboardInterrupt:
        files.stop_waiting()
        raise
    finally:
        with contextlib.suppress(StoreFailed):
            files.delete(name)


def open_probed(location: Address, probe: str, *, patient: bool = True) -> Files:
    """The driver's store, as opposed to another that this node has at the same path."""
    try:
        files = Files(location, patient=patient)
        if files.size(probe) is None:
            raise DailError(f"It sees another store at {files}.")
        files.write(probe, b"")
    except DailError as error:
        raise BadInput(
            f"Node {platform.node()} cannot use the store. {error} "
            "Give --store a folder that all nodes share, or an s3:// URI."
        ) from None
    return files


def _detect_gpu() -> Backend | BadInput:
    try:
        return Backend.detect("cuda")
    except BadInput:
        return BadInput(
            f"Ray counts a GPU on node {platform.node()}, but torch finds none there. "
            "`dail doctor --address ADDRESS` says why; --device cpu trains without one."
        )


def _unless_lost(call: Any, nodes: list[str]) -> str | None:
    """A call waits for ever for a node that is gone. Each worker looks at the store again, so none goes unchecked."""
    while not ray.wait([call], timeout=1)[0]:
        if not live_nodes().keys() >= set(nodes):
            ray.cancel(call)
            return None
    problem: str | None = ray.get(call)
    return problem


def _problem_with(location: Address, probe: str) -> str | None:
    try:
        open_probed(location, probe, patient=False)
    except BadInput as error:
        return str(error)
    return None

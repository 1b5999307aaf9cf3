"""Questions that only a cluster's own nodes can answer."""

import contextlib
import platform
from collections.abc import Iterator
from typing import Any

import ray

from dail_cluster.resources import Share, has_gpus, on_node
from dail_core.errors import BadInput, DailError
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.files import Files, unique_name


def cluster_backend(device: DeviceChoice, gpus: float) -> Backend:
    """The workers' arithmetic, which the driver's node may not share: it often has no GPU."""
    if device == "cuda" and not has_gpus():
        raise BadInput("device = 'cuda', but the cluster has no GPU and can get none. Use cpu or auto, or add nodes.")
    if device == "cpu" or not has_gpus():
        return Backend.detect("cpu")
    detect: Any = ray.remote(num_cpus=0, num_gpus=gpus, max_calls=1)(_detect_gpu)
    found: Backend | BadInput = ray.get(detect.remote())
    if isinstance(found, BadInput):
        raise found
    return found


@contextlib.contextmanager
def probed_store(files: Files, share: Share) -> Iterator[str]:
    """Refuses a store unless each other node that can hold a worker reads a file that was just written.

    Yields the file's name, which stays for the workers of nodes that join later.
    """
    here = ray.get_runtime_context().get_node_id()
    nodes = [n for n in ray.nodes() if n["Alive"] and n["NodeID"] != here and share.fitting_on(n["Resources"])]
    name = f"probes/{unique_name()}"
    files.write(name, b"")
    try:
        look: Any = ray.remote(num_cpus=0)(_problem_with)
        calls = [look.options(label_selector=on_node(n["NodeID"])).remote(files.location, name) for n in nodes]
        if problem := next(filter(None, ray.get(calls)), None):
            raise BadInput(problem)
        yield name
    finally:
        files.delete(name)


def open_probed(location: str, probe: str) -> Files:
    """The driver's store, as opposed to another that this node has at the same path."""
    try:
        files = Files(location)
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
    except BadInput as error:
        return error


def _problem_with(location: str, probe: str) -> str | None:
    try:
        open_probed(location, probe)
    except BadInput as error:
        return str(error)
    return None

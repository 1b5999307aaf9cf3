"""Questions that only a cluster's own nodes can answer."""

from typing import Any

import ray

from dail_cluster.resources import Share, has_gpus, on_node
from dail_core.errors import BadInput, DailError
from dail_core.runs.backend import Backend, DeviceChoice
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


def check_store(files: Files, share: Share) -> None:
    """Refuses a store unless each other node that can hold a worker reads a file that was just written."""
    here = ray.get_runtime_context().get_node_id()
    nodes = [n for n in ray.nodes() if n["Alive"] and n["NodeID"] != here and share.fitting_on(n["Resources"])]
    if not nodes:
        return
    name = f"probes/{unique_name()}"
    files.write(name, b"")
    try:
        look: Any = ray.remote(num_cpus=0)(_look)
        calls = [look.options(label_selector=on_node(n["NodeID"])).remote(files.location, name) for n in nodes]
        for node, problem in zip(nodes, ray.get(calls), strict=True):
            if problem:
                raise BadInput(
                    f"Node {node['NodeManagerHostname']} cannot use the store at {files}: {problem} "
                    "Give --store a folder that all nodes share, or an s3:// URI."
                )
    finally:
        files.delete(name)


def _detect_gpu() -> Backend | BadInput:
    try:
        return Backend.detect("cuda")
    except BadInput as error:
        return error


def _look(location: str, name: str) -> str | None:
    try:
        files = Files(location)
        if files.size(name) is None:
            return "it sees another store there."
        files.write(name, b"")
    except DailError as error:
        return str(error)
    return None

"""What each worker asks for, and how many workers the cluster has room for."""

from collections.abc import Mapping
from dataclasses import dataclass

import ray
from ray._private.state import state

from dail_core.errors import BadInput

UNLIMITED_NODES = 64
"""What an autoscaler's node group without a limit counts as."""

BYTES_BESIDE_THE_DRIVER = 500 * 10**6
"""Each worker has a trial's process and two of Train's on the driver's node. With torch, it needs as much itself."""


@dataclass(frozen=True)
class Share:
    """One worker's part of a node."""

    threads: int
    gpus: float
    max_workers: int | None = None

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.threads} | ({"GPU": self.gpus} if self.gpus else {})

    def fitting_on(self, node: Mapping[str, float]) -> int:
        if self.gpus:
            # A fraction never spans two GPUs.
            return min(int(node.get("CPU", 0)) // self.threads, int(node.get("GPU", 0)) * int(1 / self.gpus + 1e-9))
        return int(node.get("CPU", 0)) // self.threads

    def served_by(self, home: Mapping[str, float]) -> int:
        """The workers that the driver's node has memory for, unless the user knows better."""
        each = BYTES_BESIDE_THE_DRIVER * (2 if self.fitting_on(home) else 1)
        return self.max_workers or max(1, int(home.get("memory", 0) // each))

    def capacity(self) -> int:
        here = ray.get_runtime_context().get_node_id()
        home = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
        return min(self.room(), self.served_by(home))

    def room(self) -> int:
        """The workers that fit on today's nodes, or on those that an autoscaler may add."""
        room = max(sum(map(self.fitting_on, nodes)) for nodes in (_live_nodes(), _possible_nodes()))
        return min(room, self.max_workers or room)

    def check(self, workers: int) -> None:
        """Refuses a run whose workers can never all start."""
        if (room := self.room()) < workers:
            each = f"{self.threads} CPU thread(s)" + (f" and {self.gpus:g} GPU" if self.gpus else "")
            raise BadInput(
                f"A run needs {workers} worker(s) with {each} each, but there is room for {room}. "
                "Lower --threads, --gpus or train.workers, raise --max-workers, or add nodes."
            )


def has_gpus() -> bool:
    return any(node.get("GPU") for node in _live_nodes() + _possible_nodes())


def on_this_node() -> dict[str, str]:
    return on_node(ray.get_runtime_context().get_node_id())


def on_node(node_id: str) -> dict[str, str]:
    return {"ray.io/node-id": node_id}


def _live_nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _possible_nodes() -> list[dict[str, float]]:
    config = state.get_cluster_config()
    return [
        dict(group.resources)
        for group in (config.node_group_configs if config else ())
        for _ in range(UNLIMITED_NODES if group.max_count < 0 else min(group.max_count, UNLIMITED_NODES))
    ]

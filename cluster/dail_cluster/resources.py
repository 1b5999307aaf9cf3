"""What each worker asks for, and how many workers today's nodes have room for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import ray

BYTES_BESIDE_THE_DRIVER = 500 * 10**6
"""Each worker has a trial's process and two of Train's on the driver's node. With torch, it needs as much itself."""

Resources = Mapping[str, float]


@dataclass(frozen=True)
class Share:
    """One worker's part of a node."""

    threads: int
    gpus: float
    max_workers: int | None = None

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.threads} | ({"GPU": self.gpus} if self.gpus else {})

    def describe(self, workers: int) -> str:
        gpu = f" and {self.gpus:g} GPU" if self.gpus else ""
        return f"{workers} worker(s) with {self.threads} CPU thread(s){gpu} each"

    def fitting_on(self, node: Resources) -> int:
        if self.gpus:
            # A fraction never spans two GPUs.
            return min(int(node.get("CPU", 0)) // self.threads, int(node.get("GPU", 0)) * int(1 / self.gpus + 1e-9))
        return int(node.get("CPU", 0)) // self.threads

    def room_on(self, nodes: Iterable[Resources]) -> int:
        return sum(map(self.fitting_on, nodes))

    def served_by(self, home: Resources) -> int:
        """The workers that the driver's node has memory for, unless the user knows better."""
        each = BYTES_BESIDE_THE_DRIVER * (2 if self.fitting_on(home) else 1)
        return self.max_workers or max(1, int(home.get("memory", 0) // each))


def live_nodes() -> dict[str, Resources]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def this_node() -> str:
    return ray.get_runtime_context().get_node_id()


def on_node(node_id: str) -> dict[str, str]:
    return {"ray.io/node-id": node_id}

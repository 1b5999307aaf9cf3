"""How many runs share one GPU when the user has not said. Nothing here needs Ray or torch."""

import math
from collections.abc import Iterable, Mapping

from dail_core.store.stages import Manifest

MOST_RUNS_PER_GPU = 8
BUSY_ENOUGH = 0.9
USABLE_MEMORY = 0.9
GROWTH = 1.5
"""Later sessions need more memory than the first, which is measured."""
CONTEXT_MB = 700
"""A process's CUDA context, which torch's count leaves out."""


def runs_per_gpu(peak_memory_mb: float, card_memory_mb: float, gpu_load: float) -> int:
    """The fewest runs that keep a card busy, as far as they fit. `gpu_load`, from 0 to 1, is that of one run alone."""
    by_load = math.ceil(BUSY_ENOUGH / max(gpu_load, 1e-3))
    by_memory = int(card_memory_mb * USABLE_MEMORY // (peak_memory_mb * GROWTH + CONTEXT_MB))
    return max(1, min(by_load, by_memory, MOST_RUNS_PER_GPU))


def most_without_idle_gpus(workers: int, threads: int, nodes: Iterable[Mapping[str, float]]) -> int:
    """Ray fills one GPU before it starts on the next, so few workers, or few CPUs, must be spread thinly."""
    with_gpus = [node for node in nodes if node.get("GPU")]
    by_workers = workers // max(1, sum(node["GPU"] for node in with_gpus))
    return max(1, int(min([by_workers, *(node.get("CPU", 0) // threads // node["GPU"] for node in with_gpus)])))


def fraction(runs: int) -> float:
    """Of a GPU, rounded down to the four places that Ray counts in."""
    return 10_000 // runs / 10_000


class GpuSharing:
    """Follows a sweep's stages. The number is set by the first fit, and then only falls."""

    def __init__(self) -> None:
        self.runs: int | None = None

    def observe(self, manifest: Manifest, gpus: float) -> None:
        """Takes a stage that was computed on `gpus` of a card."""
        # Beside other runs, steps take longer and the card seems busier than this run would keep it.
        load = manifest.gpu_load if gpus == 1 else None
        if manifest.card_memory_mb and (self.runs or load is not None):
            runs = runs_per_gpu(manifest.peak_memory_mb, manifest.card_memory_mb, load or 0)
            self.runs = min(runs, self.runs or runs)

    def excuses(self, error: Exception, gpus: float) -> bool:
        """Whether a stage may have failed only for its neighbours' sake. There are then half as many."""
        if gpus == 1 or not any(word in str(error).lower() for word in ("memory", "alloc")):
            return False
        self.runs = min(self.runs or 1, round(1 / gpus) // 2)
        return True

"""Steps as CUDA graphs. At the paper's batch sizes a GPU otherwise spends most of its time waiting for launches."""

import functools
from collections import Counter
from collections.abc import Callable

import torch

from dail_core.session import Batch

EAGER_STEPS = 2
"""Of each batch size, during which cuDNN picks its kernels and lazy state is made."""


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for every stream it has seen."""
    return torch.cuda.Stream()


class Replayed:
    """Does what the step does, recording it once for each batch size."""

    def __init__(self, step: Callable[[Batch, float], None]) -> None:
        self.step = step
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Batch]] = {}
        self.eager_steps: Counter[int] = Counter()

    def __call__(self, batch: Batch, share: float) -> None:
        size = len(batch.labels)
        if self.eager_steps[size] < EAGER_STEPS:
            self.eager_steps[size] += 1
            _side_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_side_stream()):
                self.step(batch, share)
            torch.cuda.current_stream().wait_stream(_side_stream())
            return
        if size not in self.graphs:
            graph, slots = self.graphs[size] = torch.cuda.CUDAGraph(), Batch(*(tensor.clone() for tensor in batch))
            with torch.cuda.graph(graph, stream=_side_stream(), capture_error_mode="thread_local"):
                self.step(slots, share)
        graph, slots = self.graphs[size]
        for slot, tensor in zip(slots, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()

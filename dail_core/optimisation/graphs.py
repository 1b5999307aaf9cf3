"""Steps as CUDA graphs. At the paper's batch sizes a GPU otherwise spends most of its time waiting for launches."""

import contextlib
import functools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from dail_core.session import Batch

EAGER_STEPS = 2
"""Of each batch size, during which cuDNN picks its kernels and lazy state is made."""
_TIMED_REPLAY = 2
"""The first also loads the graph."""


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for every stream it has seen."""
    return torch.cuda.Stream()


@contextlib.contextmanager
def _on_side_stream() -> Iterator[None]:
    _side_stream().wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(_side_stream()):
            yield
    finally:
        torch.cuda.current_stream().wait_stream(_side_stream())


@contextlib.contextmanager
def _refusing_waits() -> Iterator[None]:
    """A wait would also fail the recording, but that leaves torch's allocator and random numbers unusable."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


@dataclass
class _Recording:
    graph: torch.cuda.CUDAGraph
    slots: Batch
    started: torch.cuda.Event
    ended: torch.cuda.Event
    replays: int = 0


class Replayed:
    """Does what the step does, recording it once for each batch size."""

    def __init__(self, step: Callable[[Batch, float], None]) -> None:
        self.step = step
        self.recordings: dict[int, _Recording] = {}
        self.eager_steps: Counter[int] = Counter()
        # Nothing that a step makes outlives it, so the graphs can take turns in the same memory.
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch, share: float) -> None:
        size = len(batch.labels)
        if self.eager_steps[size] < EAGER_STEPS:
            self.eager_steps[size] += 1
            is_last = self.eager_steps[size] == EAGER_STEPS
            with _on_side_stream(), _refusing_waits() if is_last else contextlib.nullcontext():
                self.step(batch, share)
            return
        recording = self.recordings.get(size) or self.recordings.setdefault(size, self._record(batch, share))
        for slot, tensor in zip(recording.slots, batch, strict=True):
            if slot.numel():
                slot.copy_(tensor)
        recording.replays += 1
        if is_timed := recording.replays == _TIMED_REPLAY:
            recording.started.record()
        recording.graph.replay()
        if is_timed:
            recording.ended.record()

    def busy_seconds(self) -> float:
        """How long the replays have kept the card busy, judged by one of each size."""
        timed = (it for it in self.recordings.values() if it.replays >= _TIMED_REPLAY)
        return sum(it.replays * float(it.started.elapsed_time(it.ended)) for it in timed) / 1000

    def _record(self, batch: Batch, share: float) -> _Recording:
        graph, slots = torch.cuda.CUDAGraph(), Batch(*(tensor.clone() for tensor in batch))
        # Nothing can be freed while recording. `torch.cuda.graph` would always do this, at the cost of many steps.
        if torch.cuda.mem_get_info()[0] < 2 * torch.cuda.max_memory_reserved():
            torch.cuda.empty_cache()
        with _on_side_stream():
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                self.step(slots, share)
            finally:
                graph.capture_end()
        return _Recording(graph, slots, torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True))

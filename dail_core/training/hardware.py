"""Setting torch up for a stage on a CPU or a GPU, and leaving it as it was for the caller, who may be in a notebook."""

import contextlib
import platform
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from dail_core.training.heap import kept_heap


class Hardware(NamedTuple):
    name: str
    peak_bytes: Callable[[], int]
    """Of the stage on a GPU; of the whole process so far on a CPU."""
    card_bytes: int | None = None


@contextlib.contextmanager
def hardware_for(device: str, threads: int | None) -> Iterator[Hardware]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with torch.enable_grad(), _gpu() if device == "cuda" else _cpu() as hardware:
            yield hardware
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def _gpu() -> Iterator[Hardware]:
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    torch.cuda.reset_peak_memory_stats()
    try:
        with torch.random.fork_rng([torch.cuda.current_device()]):
            yield Hardware(torch.cuda.get_device_name(), torch.cuda.max_memory_reserved, torch.cuda.mem_get_info()[1])
    finally:
        torch.backends.cudnn.benchmark = before
        torch.cuda.empty_cache()  # an idle worker may share the card


@contextlib.contextmanager
def _cpu() -> Iterator[Hardware]:
    with torch.random.fork_rng([]), kept_heap():
        yield Hardware(platform.machine(), _peak_resident_bytes)


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

"""The workers that share one run's batches. Usually there is one, and all of this does nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch import distributed as dist


class ProcessGroup:
    def __init__(self, size: int) -> None:
        if size > 1 and not (dist.is_initialized() and dist.get_world_size() == size):
            raise RuntimeError(f"train.workers = {size} needs a process group of that size.")
        self.size = size
        self.rank = dist.get_rank() if size > 1 else 0

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor by its sum over the workers."""
        if self.size > 1 and tensors:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(joined)
            for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view(tensor.shape))

    def add_up_by_name(self, own: Counter[str]) -> dict[str, float]:
        every: list[Counter[str]] = [own] * self.size
        if self.size > 1:
            dist.all_gather_object(every, own)
        return {name: sum(it[name] for it in every) for counter in every for name in counter}

    def follow_first(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor by the first worker's."""
        if self.size > 1:
            for tensor in tensors:
                dist.broadcast(tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor, 0)

    def wait(self) -> None:
        if self.size > 1:
            dist.barrier()

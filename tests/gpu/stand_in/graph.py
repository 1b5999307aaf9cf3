"""A CUDA graph: the same kernels on the same memory with the same numbers, and none of the Python around them."""

import torch
from torch.utils._pytree import tree_map_only

from tests.gpu.stand_in.card import tensors


class Graph:
    def __init__(self, card):
        self.card, self.kernels = card, []

    def capture_begin(self, *pool, **options):
        self.card.capturing, self._random, self._before = self, self.card.random.get_state(), {}

    def record(self, operation, given, args, kwargs):
        """Python goes on with the results, so they are computed, and what that changed is undone at the end."""
        on_card = {it.untyped_storage().data_ptr(): it.untyped_storage().memory for it in given if it.is_cuda}
        if operation._schema.is_mutable or "batch_norm" in operation._opname:
            self._before |= {place: (it, it.clone()) for place, it in on_card.items() if place not in self._before}
        result = self.card.compute(operation, args, kwargs)

        def baked(tensor):
            return tensor if tensor.untyped_storage().data_ptr() in on_card else tensor.clone()

        outputs = [] if operation._schema.is_mutable else tensors(result)
        self.kernels.append((operation, *tree_map_only(torch.Tensor, baked, (args, kwargs)), outputs))
        return result

    def capture_end(self):
        self.card.capturing = None
        self.card.random.set_state(self._random)
        for memory, content in self._before.values():
            memory.copy_(content)
        self._before.clear()

    def replay(self):
        with torch._C._DisableTorchDispatch(), torch.no_grad():
            for operation, args, kwargs, outputs in self.kernels:
                for output, result in zip(outputs, tensors(self.card.compute(operation, args, kwargs)), strict=False):
                    output.copy_(result)

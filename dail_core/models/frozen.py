"""Networks that no longer train, which can therefore run folded and in large batches."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from dail_core import flops
from dail_core.devices import PROFILES
from dail_core.models.conv import ConvUnit, FoldedUnit
from dail_core.models.extractor import Extractor, Output

View = Callable[[Output], Tensor]
"""What is kept of a network's output."""

VECTORS_AT_ONCE = 256


def features_of(output: Output) -> Tensor:
    return output.features


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    # Cached casts would go stale inside a CUDA graph.
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)


class Frozen:
    """An extractor in evaluation mode, for as long as it is not trained further."""

    def __init__(self, extractor: Extractor, dtype: torch.dtype) -> None:
        with torch.no_grad():
            folded = {id(unit): FoldedUnit(unit, dtype) for unit in extractor.modules() if isinstance(unit, ConvUnit)}
        shared = {id(tensor): tensor for tensor in (*extractor.parameters(), *extractor.buffers())}
        # deepcopy takes these for copies that it has already made.
        self.network = copy.deepcopy(extractor, folded | shared).eval()
        self.dtype, self.width = dtype, extractor.width
        self.parameter_count = sum(parameter.numel() for parameter in extractor.parameters())
        self.flops_an_image: float | None = None

    @torch.no_grad()
    def __call__(self, inputs: Tensor, view: View = features_of) -> Tensor:
        """Batches are padded to one shape, so that an image's result does not depend on the others beside it."""
        profile = PROFILES[inputs.device.type]
        size = profile.frozen_images(self.network.pixels_seen(inputs)) if inputs.dim() == 4 else VECTORS_AT_ONCE
        results = []
        with flops.apart() as tally:
            for part in inputs.split(size):
                with mixed_precision(inputs.device, self.dtype), flops.watched(self.flops_an_image is None):
                    output = self.network(_padded(part.to(self.dtype), size))
                if self.flops_an_image is None:
                    self.flops_an_image = tally.flops / size
                results.append(view(output)[: len(part)].float())
        flops.add(len(inputs) * (self.flops_an_image or 0))
        return torch.cat(results)


def _padded(inputs: Tensor, size: int) -> Tensor:
    if len(inputs) == size:
        return inputs
    layout = torch.channels_last if inputs.dim() == 4 else torch.contiguous_format
    padded = torch.empty(size, *inputs.shape[1:], dtype=inputs.dtype, device=inputs.device, memory_format=layout)
    padded[: len(inputs)], padded[len(inputs) :] = inputs, 0
    return padded

"""Networks that no longer train, which can therefore run folded and in large batches."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from dail_core.models.conv import ConvUnit, FoldedUnit
from dail_core.models.extractor import Extractor, Output

View = Callable[[Output], Tensor]
"""What is kept of a network's output."""

# A CPU is fastest while activations stay in its cache, a GPU when it is full.
_PIXELS_AT_ONCE = {"cpu": 64 * 32 * 32, "cuda": 1024 * 32 * 32}
_IMAGES_AT_ONCE = {"cpu": (8, 64), "cuda": (128, 1024)}


def features_of(output: Output) -> Tensor:
    return output.features


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    # Cached casts would go stale inside a CUDA graph.
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False)


class Frozen:
    """A copy of an extractor in evaluation mode."""

    def __init__(self, extractor: Extractor, dtype: torch.dtype, digest: str | None = None) -> None:
        with torch.no_grad():
            folded = {id(unit): FoldedUnit(unit, dtype) for unit in extractor.modules() if isinstance(unit, ConvUnit)}
        # deepcopy takes the folded units for copies that it has already made.
        self.network = copy.deepcopy(extractor, folded).eval().requires_grad_(False)
        self.dtype, self.width = dtype, extractor.width
        self.parameter_count = sum(parameter.numel() for parameter in extractor.parameters())
        self.digest = digest
        """Of its stored weights and their architecture, if it has been stored."""

    @torch.no_grad()
    def __call__(self, inputs: Tensor, view: View = features_of) -> Tensor:
        """Batches are padded to one shape, so that an image's result does not depend on the others beside it."""
        fewest, most = _IMAGES_AT_ONCE[inputs.device.type]
        size = min(most, max(fewest, _PIXELS_AT_ONCE[inputs.device.type] // inputs[0, 0].numel()))
        results = []
        for part in inputs.split(size):
            with mixed_precision(inputs.device, self.dtype):
                output = self.network(_padded(part, size))
            results.append(view(output)[: len(part)].float())
        return torch.cat(results)


def _padded(inputs: Tensor, size: int) -> Tensor:
    if len(inputs) == size:
        return inputs
    layout = torch.channels_last if inputs.dim() == 4 else torch.contiguous_format
    padded = torch.empty(size, *inputs.shape[1:], dtype=inputs.dtype, device=inputs.device, memory_format=layout)
    padded[: len(inputs)], padded[len(inputs) :] = inputs, 0
    return padded

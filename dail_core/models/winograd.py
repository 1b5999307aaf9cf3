"""3×3 convolutions by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016), which has a quarter of the products.

oneDNN multiplies everything out, and is already near a core's limit. The results agree with it to about 10⁻⁶.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core import flops

TILE, SPAN = 4, 6
"""A tile of outputs, and the inputs that it needs, along one axis."""
POINTS = (0, 1, -1, 2, -2)
"""The polynomials are evaluated here, and at infinity."""

FEWEST_PRODUCTS = 2**27
"""Below this, the extra calls cost more than they save."""
MOST_SHARE = 0.5
"""Of the plain products. Those of the transforms are thin, and run at half the rate."""
VALUES_AT_ONCE = 2**20


class Conv2d(nn.Conv2d):
    """Without a bias or groups, and padded to keep the size."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return convolve(input, self.weight, stride=self.stride[0])


def convolve(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    is_traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    # In 16 bits the transforms would lose ten times as much as a plain convolution does.
    is_float32 = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    applies = inputs.is_cpu and is_float32 and (weight.shape[2], stride) == (3, 1)
    if is_traced or not applies or not _pays(len(weight), *inputs.shape):
        return F.conv2d(inputs, weight, bias, stride, weight.shape[2] // 2)
    outputs: Tensor = _Winograd.apply(inputs, weight)
    return outputs if bias is None else outputs.add_(bias[:, None, None])


@functools.lru_cache(maxsize=256)
def _pays(outputs: int, images: int, channels: int, height: int, width: int) -> bool:
    rows, columns = (SPAN * -(-side // TILE) for side in (height, width))
    plain = images * height * width * 9 * channels * outputs
    of_images = rows * width * (height + columns) * (channels + outputs) + rows * columns * channels * outputs
    return plain >= FEWEST_PRODUCTS and images * of_images + 9 * SPAN**2 * channels * outputs < MOST_SHARE * plain


class _Winograd(torch.autograd.Function):
    """Its arithmetic is counted as a plain convolution's, so that a run's `flops` are the same on any device."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        images, channels, height, width = inputs.shape
        ctx.flops = 2 * images * height * width * weight.numel()
        ctx.step = max(1, VALUES_AT_ONCE // (height * width * max(channels, len(weight))))
        ctx.save_for_backward(inputs, weight)
        outputs, ctx.spread = _empty(inputs, len(weight)), []
        with flops.counted_as(ctx.flops):
            (row_in, row_out), (column_in, column_out) = _of_side(height), _of_side(width)
            filters = _of_filters() @ weight.permute(2, 3, 0, 1).reshape(9, -1)
            filters = filters.view(SPAN, 1, SPAN, len(weight), channels).expand(-1, len(row_in) // SPAN, -1, -1, -1)
            ctx.filters = filters.flatten(0, 2)
            for part, place in zip(inputs.split(ctx.step), outputs.split(ctx.step), strict=True):
                spread = _spread(part, row_in, column_in)
                _gather(torch.bmm(spread, ctx.filters.mT), row_out, column_out, place)
                ctx.spread += [spread] * ctx.needs_input_grad[1]
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (gradient,), (inputs, weight), wanted = gradients, ctx.saved_tensors, ctx.needs_input_grad
        if torch.is_grad_enabled() or not all(wanted) or not ctx.spread:  # second derivatives and the like
            ones, zeros = [1, 1], [0, 0]
            plain = torch.ops.aten.convolution_backward
            return tuple(plain(gradient, inputs, weight, None, ones, ones, ones, False, zeros, 1, [*wanted, False])[:2])
        (row_in, row_out), (column_in, column_out) = map(_of_side, inputs.shape[2:])
        of_inputs, of_filters = _empty(inputs, inputs.shape[1]), torch.zeros_like(ctx.filters)
        with flops.counted_as(2 * ctx.flops):
            for part, place in zip(gradient.split(ctx.step), of_inputs.split(ctx.step), strict=True):
                spread = _spread(part, row_out.T, column_out.T)
                of_filters.baddbmm_(spread.mT, ctx.spread.pop(0))
                _gather(torch.bmm(spread, ctx.filters), row_in.T, column_in.T, place)
            of_weight = _of_filters().T @ of_filters.view(SPAN, -1, SPAN, weight.numel() // 9).sum(1).flatten(0, 1)
        return of_inputs, of_weight.view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)


def _empty(like: Tensor, channels: int) -> Tensor:
    return torch.empty(len(like), channels, *like.shape[2:], dtype=like.dtype, memory_format=torch.channels_last)


def _spread(maps: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """To one matrix for each pair of points and row of tiles. Its rows are tiles, and its columns channels."""
    by_rows = (rows @ maps.permute(2, 3, 0, 1).flatten(1)).view(len(rows), maps.shape[3], -1)
    return torch.bmm(columns.expand(len(rows), -1, -1), by_rows).view(len(rows) * SPAN, -1, maps.shape[1])


def _gather(spread: Tensor, rows: Tensor, columns: Tensor, maps: Tensor) -> None:
    by_rows = torch.bmm(columns.expand(rows.shape[1], -1, -1), spread.view(rows.shape[1], columns.shape[1], -1))
    maps.permute(2, 3, 0, 1).copy_((rows @ by_rows.flatten(1)).view(*maps.shape[2:], *maps.shape[:2]))


def _powers(count: int) -> Tensor:
    """Evaluates a polynomial with so many coefficients at each point."""
    finite = torch.vander(torch.tensor(POINTS, dtype=torch.float64), count, increasing=True)
    return torch.cat([finite, torch.eye(count, dtype=torch.float64)[-1:]])


@functools.cache
def _of_filters() -> Tensor:
    return torch.kron(_powers(3), _powers(3)).float()


@functools.cache
def _of_side(side: int) -> tuple[Tensor, Tensor]:
    """The transforms of the inputs and the outputs of all tiles along one axis, with the padding left out."""
    tiles = -(-side // TILE)
    of_inputs, of_outputs = torch.zeros(SPAN, tiles, TILE * tiles + 2), torch.zeros(TILE * tiles, SPAN, tiles)
    for tile in range(tiles):
        of_inputs[:, tile, TILE * tile : TILE * tile + SPAN] = _powers(SPAN).inverse().T
        of_outputs[TILE * tile : TILE * (tile + 1), :, tile] = _powers(TILE).T
    return of_inputs.flatten(0, 1)[:, 1 : side + 1].contiguous(), of_outputs.flatten(1)[:side]

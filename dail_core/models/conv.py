"""Convolution, BatchNorm, shortcut and ReLU as one unit, which a frozen network can fold."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from dail_core.models.winograd import Conv2d, convolve


class ConvUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, *, relu: bool = True) -> None:
        super().__init__()
        self.conv = Conv2d(inputs, outputs, kernel, stride)
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, inputs: Tensor, shortcut: Tensor | None = None) -> Tensor:
        return _finish(self.norm(self.conv(inputs)), shortcut, self.relu)


class FoldedUnit(nn.Module):
    """A `ConvUnit` in evaluation mode, with its BatchNorm folded into the weights."""

    def __init__(self, unit: ConvUnit, dtype: torch.dtype) -> None:
        super().__init__()
        conv, norm = unit.conv, unit.norm
        assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
        weight, bias = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.weight = weight.detach().to(dtype, memory_format=torch.channels_last)
        self.bias = bias.detach().to(dtype)
        self.geometry = (conv.stride, [conv.kernel_size[0] // 2] * 2, conv.dilation, conv.groups)
        self.relu = unit.relu

    def forward(self, inputs: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if self.relu and inputs.is_cuda and inputs.dtype == self.weight.dtype != torch.float32:
            # In 16 bits the passes over the activations cost as much as the convolution, and cuDNN can join them.
            if shortcut is None:  # the operator without one would scale uninitialised memory by 0
                sides = (-(-side // stride) for side, stride in zip(inputs.shape[2:], self.geometry[0], strict=True))
                shortcut = inputs.new_zeros(len(inputs), *sides, len(self.weight)).permute(0, 3, 1, 2)
            return torch.cudnn_convolution_add_relu(inputs, self.weight, shortcut, 1, self.bias, *self.geometry)
        return _finish(convolve(inputs, self.weight, self.bias, self.geometry[0][0]), shortcut, self.relu)


def _finish(outputs: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    if shortcut is not None:
        outputs += shortcut
    return outputs.relu_() if relu else outputs

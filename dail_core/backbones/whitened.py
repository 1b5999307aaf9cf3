"""A network that learns small images in a few epochs, after the ideas of Keller Jordan's airbench.

A fixed first layer whitens 2×2 patches. Five convolutions follow, which start as the identity.
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.models.extractor import Extractor, Output
from dail_core.models.winograd import Conv2d

PATCH = 2
PATCH_VALUES = 3 * PATCH**2
LEAST_VARIANCE = 5e-4


class Whitened(Extractor):
    title = "whitened"

    channels: Annotated[int, Field(ge=8, le=1024)] = 48
    """Of the first convolution. The later ones have twice and four times as many."""
    mirror: bool = False
    """Outside training, average the features of an image and of its mirror image."""

    whitening: Tensor

    def __init__(self, image_size: int) -> None:
        super().__init__()
        first, middle, last = self.channels, 2 * self.channels, 4 * self.channels
        self.register_buffer("whitening", torch.zeros(2 * PATCH_VALUES, 3, PATCH, PATCH))
        self.lower = nn.Sequential(
            _unit(2 * PATCH_VALUES, first), _unit(first, middle, pool=True), _unit(middle, middle)
        )
        self.upper = nn.Sequential(_unit(middle, last, pool=True), _unit(last, last))
        self.width = last + 2 * middle

    def see_first_images(self, inputs: Tensor) -> None:
        patches = F.unfold(inputs, PATCH, stride=PATCH).mT.flatten(0, 1).cpu().double()
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (axes / (variances.clamp(min=0) + LEAST_VARIANCE).sqrt()).T.reshape(-1, 3, PATCH, PATCH)
        self.whitening.copy_(torch.cat([filters, -filters]))  # with both signs, the activation loses nothing

    def forward(self, inputs: Tensor) -> Output:
        output = self._one_view(inputs)
        if self.training or not self.mirror:
            return output
        return output._replace(features=(output.features + self._one_view(inputs.flip(3)).features) / 2)

    def _one_view(self, inputs: Tensor) -> Output:
        middle = self.lower(F.gelu(F.conv2d(inputs, self.whitening, stride=PATCH)))
        last = self.upper(middle)
        peaks = F.max_pool2d(last, last.shape[2:]).flatten(1).float()
        # The last layer keeps only what this session's labels need. The middle one's halves keep more, for later ones.
        halves = torch.cat([half.mean(dim=(2, 3)) for half in middle.detach().chunk(2, dim=2)], dim=1).float()
        halves = F.normalize(halves, dim=1) * peaks.detach().norm(dim=1, keepdim=True)
        return Output(torch.cat([peaks, halves], dim=1), (middle, last))


def _unit(inputs: int, outputs: int, *, pool: bool = False) -> nn.Module:
    conv, norm = Conv2d(inputs, outputs), nn.BatchNorm2d(outputs, momentum=0.4)
    with torch.no_grad():
        nn.init.dirac_(conv.weight[:inputs])
        conv.weight *= outputs**0.5 / conv.weight.norm()
    norm.weight.requires_grad_(False)
    return nn.Sequential(conv, nn.MaxPool2d(2) if pool else nn.Identity(), norm, nn.GELU())

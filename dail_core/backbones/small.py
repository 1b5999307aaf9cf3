"""A network for CPUs: five layers, three of them of stride 2."""

from torch import nn

from dail_core.backbones.staged import StagedNetwork
from dail_core.models.conv import ConvUnit


class Small(StagedNetwork):
    title = "small"

    def __init__(self, image_size: int) -> None:
        stages = [
            nn.Sequential(ConvUnit(16, 32, stride=2), ConvUnit(32, 32, relu=False)),
            nn.Sequential(ConvUnit(32, 64, stride=2), ConvUnit(64, 64, relu=False)),
        ]
        super().__init__(ConvUnit(3, 16, stride=2), stages, 64)

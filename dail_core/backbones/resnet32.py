"""ResNet-32 as UCIR uses it, with no last ReLU."""

from dail_core.backbones.staged import StagedNetwork, he_initialise, residual_stages
from dail_core.models.conv import ConvUnit


class Resnet32(StagedNetwork):
    title = "ResNet-32"

    def __init__(self, image_size: int) -> None:
        super().__init__(ConvUnit(3, 16), residual_stages((16, 32, 64), 5, starts_as_identity=False), 64)
        he_initialise(self)

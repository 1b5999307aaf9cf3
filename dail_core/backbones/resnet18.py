"""ResNet-18 as DER uses it: a 3×3 stem on small images, the ImageNet stem on large ones."""

from torch import Tensor, nn

from dail_core.backbones.staged import StagedNetwork, he_initialise, residual_stages
from dail_core.models.conv import ConvUnit

LARGEST_SMALL_IMAGE = 64


class Resnet18(StagedNetwork):
    title = "ResNet-18"

    def __init__(self, image_size: int) -> None:
        stem: nn.Module = ConvUnit(3, 64)
        if image_size > LARGEST_SMALL_IMAGE:
            stem = nn.Sequential(ConvUnit(3, 64, 7, stride=2), nn.MaxPool2d(3, stride=2, padding=1))
        super().__init__(stem, residual_stages((64, 128, 256, 512), 2, starts_as_identity=True), 512)
        self.wants_signed_features = False
        he_initialise(self)

    def last_activation(self, last_map: Tensor) -> Tensor:
        return last_map if self.wants_signed_features else last_map.relu()

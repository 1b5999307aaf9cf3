"""The built-in convolutional networks."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.models.conv import ConvUnit
from dail_core.models.extractor import Extractor, Output

LARGEST_SMALL_IMAGE = 64


class StagedNetwork(Extractor):
    """A stem, stages that each end before their ReLU, and global average pooling."""

    def __init__(self, stem: nn.Module, stages: Sequence[nn.Module], width: int, *, last_relu: bool = False) -> None:
        super().__init__()
        self.stem, self.stages = stem, nn.ModuleList(stages)
        self.width, self.last_relu = width, last_relu

    def forward(self, inputs: Tensor) -> Output:
        maps: list[Tensor] = []
        for stage in self.stages:
            maps.append(stage(maps[-1].relu() if maps else self.stem(inputs)))
        last = maps[-1].relu() if self.last_relu else maps[-1]
        return Output(F.adaptive_avg_pool2d(last, 1).flatten(1), tuple(maps))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, *, relu: bool, starts_as_identity: bool) -> None:
        super().__init__()
        self.first = ConvUnit(inputs, outputs, stride=stride)
        self.second = ConvUnit(outputs, outputs, relu=relu)
        self.shortcut = nn.Identity() if stride == 1 else ConvUnit(inputs, outputs, 1, stride, relu=False)
        if starts_as_identity:
            nn.init.zeros_(self.second.norm.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.second(self.first(inputs), self.shortcut(inputs))
        return outputs


def resnet18(image_size: int, *, last_relu: bool) -> Extractor:
    """As DER uses it: a 3×3 stem on small images, the ImageNet stem on large ones."""
    stem: nn.Module = ConvUnit(3, 64)
    if image_size > LARGEST_SMALL_IMAGE:
        stem = nn.Sequential(ConvUnit(3, 64, 7, stride=2), nn.MaxPool2d(3, stride=2, padding=1))
    stages = _stages((64, 128, 256, 512), 2, starts_as_identity=True)
    return _he_initialised(StagedNetwork(stem, stages, 512, last_relu=last_relu))


def resnet32() -> Extractor:
    """As UCIR uses it, with no last ReLU."""
    return _he_initialised(StagedNetwork(ConvUnit(3, 16), _stages((16, 32, 64), 5, starts_as_identity=False), 64))


def small() -> Extractor:
    """Five layers, three of them of stride 2."""
    stages = [
        nn.Sequential(ConvUnit(16, 32, stride=2), ConvUnit(32, 32, relu=False)),
        nn.Sequential(ConvUnit(32, 64, stride=2), ConvUnit(64, 64, relu=False)),
    ]
    return StagedNetwork(ConvUnit(3, 16, stride=2), stages, 64)


def _he_initialised(network: Extractor) -> Extractor:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return network


def _stages(widths: Sequence[int], blocks: int, *, starts_as_identity: bool) -> list[nn.Module]:
    stages: list[nn.Module] = []
    inputs = widths[0]
    for width in widths:
        stage = nn.Sequential()
        for block in range(blocks):
            stride = 1 if inputs == width else 2
            stage.append(Block(inputs, width, stride, relu=block < blocks - 1, starts_as_identity=starts_as_identity))
            inputs = width
        stages.append(stage)
    return stages

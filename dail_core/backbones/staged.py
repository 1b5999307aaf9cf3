"""What the residual networks and `small` are built from."""

from collections.abc import Sequence

from torch import Tensor, nn

from dail_core.models.conv import ConvUnit
from dail_core.models.extractor import Extractor, Output


class StagedNetwork(Extractor):
    """A stem, stages that each end before their ReLU, and global average pooling."""

    def __init__(self, stem: nn.Module, stages: Sequence[nn.Module], width: int) -> None:
        super().__init__()
        self.stem, self.stages = stem, nn.ModuleList(stages)
        self.width = width

    def forward(self, inputs: Tensor) -> Output:
        maps: list[Tensor] = []
        for stage in self.stages:
            maps.append(stage(maps[-1].relu() if maps else self.stem(inputs)))
        return Output(self.last_activation(maps[-1]).mean(dim=(2, 3)), tuple(maps))

    def last_activation(self, last_map: Tensor) -> Tensor:
        return last_map


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, *, relu: bool, starts_as_identity: bool) -> None:
        super().__init__()
        self.first = ConvUnit(inputs, outputs, stride=stride)
        self.second = ConvUnit(outputs, outputs, relu=relu)
        self.shortcut: nn.Module = nn.Identity() if stride == 1 else ConvUnit(inputs, outputs, 1, stride, relu=False)
        if starts_as_identity:
            nn.init.zeros_(self.second.norm.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.second(self.first(inputs), self.shortcut(inputs))
        return outputs


def he_initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")


def residual_stages(widths: Sequence[int], blocks: int, *, starts_as_identity: bool) -> list[nn.Module]:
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

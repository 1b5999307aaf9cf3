"""ResNet-32, in the two forms that the field uses."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.backbones.staged import Block, StagedNetwork, he_initialise, residual_stages
from dail_core.models.conv import ConvUnit


class Resnet32(StagedNetwork):
    title = "ResNet-32"

    form: Literal["ucir", "original"] = "ucir"
    """ucir has convolutions in its shortcuts and no last ReLU. original, as in PyCIL, pads with zeros and has one."""

    def __init__(self, image_size: int) -> None:
        super().__init__(ConvUnit(3, 16), residual_stages((16, 32, 64), 5, starts_as_identity=False), 64)
        self.wants_signed_features = False
        for block in self.modules() if self.form == "original" else ():
            if isinstance(block, Block) and isinstance(block.shortcut, ConvUnit):
                block.shortcut = _PaddedShortcut()
        he_initialise(self)

    def last_activation(self, last_map: Tensor) -> Tensor:
        return last_map if self.form == "ucir" or self.wants_signed_features else last_map.relu()


class _PaddedShortcut(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        return F.pad(inputs[:, :, ::2, ::2], (0, 0, 0, 0, 0, inputs.shape[1]))

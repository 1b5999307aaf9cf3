"""AdaptFormer's adapters (Chen et al., 2022): a small bottleneck beside each perceptron of a frozen transformer."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from dail_core.errors import BadInput
from dail_core.growth.base import Growth
from dail_core.models.extractor import Extractor, Output
from dail_core.settings.model import PRETRAINED
from dail_core.settings.section import EVERY_STAGE

SCALE = 0.1
DROPOUT = 0.1


class Adapted(Growth):
    """A network that is not pretrained has nothing to keep, so it gets no adapters and trains whole."""

    title = "adapters"

    bottleneck: Annotated[int, Field(ge=1, le=4096), EVERY_STAGE, PRETRAINED] = 64
    """The width inside each adapter."""
    joins_pretrained: Annotated[bool, EVERY_STAGE, PRETRAINED] = False
    """Put the pretrained features beside the adapted ones, as APER does. It doubles the cost of an image."""

    def __init__(self, backbone: Extractor) -> None:
        super().__init__(backbone)
        self.backbone, self.adapters = backbone, nn.ModuleList()
        if hasattr(backbone, "recipe"):
            blocks = _transformer_blocks(backbone.requires_grad_(False))
            self.adapters += [_adapter(block.norm2.weight.numel(), self.bottleneck) for block in blocks]
            for place, adapter in enumerate(self.adapters):
                blocks[place] = AdaptedBlock(blocks[place], adapter)
        self.width = backbone.width * (2 if self.adapters and self.joins_pretrained else 1)

    def pieces(self) -> list[nn.Module]:
        return [self.adapters or self.backbone]

    def see_first_images(self, inputs: Tensor) -> None:
        self.backbone.see_first_images(inputs)

    def pixels_seen(self, inputs: Tensor) -> int:
        return self.backbone.pixels_seen(inputs)

    def forward(self, inputs: Tensor) -> Output:
        adapted = self.backbone(inputs).features
        if self.width == self.backbone.width:
            return Output(adapted)
        # The adapters learn alone.
        return Output(torch.cat([adapted, torch.zeros_like(adapted) if self.training else self._plain(inputs)], dim=1))

    def _plain(self, inputs: Tensor) -> Tensor:
        blocks = [module for module in self.backbone.modules() if isinstance(module, AdaptedBlock)]
        for block in blocks:
            block.adapts = False
        features: Tensor = self.backbone(inputs).features
        for block in blocks:
            block.adapts = True
        return features


class AdaptedBlock(nn.Module):
    def __init__(self, block: Any, adapter: nn.Module) -> None:
        super().__init__()
        self.block, self.adapter, self.adapts = block, adapter, True

    def forward(self, tokens: Tensor, **masks: Any) -> Tensor:
        block = self.block
        tokens = tokens + block.ls1(block.attn(block.norm1(tokens), **masks))
        result: Tensor = tokens + block.ls2(block.mlp(block.norm2(tokens)))
        return result + SCALE * self.adapter(tokens) if self.adapts else result


def _adapter(width: int, bottleneck: int) -> nn.Module:
    """It starts by adding nothing."""
    down, up = nn.Linear(width, bottleneck), nn.Linear(bottleneck, width)
    for start in (down.bias, up.weight, up.bias):
        nn.init.zeros_(start)
    return nn.Sequential(down, nn.ReLU(), nn.Dropout(DROPOUT), up)


def _transformer_blocks(backbone: Any) -> Any:
    from timm.models.vision_transformer import Block

    blocks = getattr(backbone.network, "blocks", ())
    if not blocks or any(type(block) is not Block for block in blocks):
        raise BadInput(
            f"Adapters go into the blocks of a plain vision transformer, which {backbone.recipe.name} is not. "
            "Choose one, such as timm:vit_small_patch14_dinov2.lvd142m."
        )
    return blocks

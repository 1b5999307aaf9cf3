"""timm's networks as extractors."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.models.catalogue import look_up
from dail_core.models.download import local_weights
from dail_core.models.extractor import Extractor, Output


@dataclass(frozen=True)
class Recipe:
    """How to build a timm network and frame its input, without asking the hub."""

    name: str
    arguments: dict[str, Any]
    scaled_size: int
    input_size: int
    interpolation: str

    @classmethod
    def of(cls, name: str, input_size: int | None) -> Self:
        card = look_up(name)
        size = input_size or card.input_size
        arguments = {"img_size": size} if card.has_fixed_size and size != card.input_size else {}
        return cls(card.name, arguments, card.scaled_size(size), size, card.interpolation)

    def frame(self, images: Tensor) -> Tensor:
        """timm's evaluation transform for square images: scale, then keep the centre."""
        if images.shape[2] != self.scaled_size:
            mode = "bilinear" if self.interpolation == "bilinear" else "bicubic"
            images = F.interpolate(images.float(), self.scaled_size, mode=mode, antialias=True)
        start = round((self.scaled_size - self.input_size) / 2)
        centre = slice(start, start + self.input_size)
        return images[:, :, centre, centre].contiguous(memory_format=torch.channels_last)


class TimmNetwork(Extractor):
    """Named timm:NAME in the settings."""

    title = "pretrained"

    def __init__(self, recipe: Recipe, *, download: bool = False, frames: bool = True) -> None:
        """Without `frames`, inputs have been through `recipe.frame` already."""
        import timm

        super().__init__()
        self.recipe, self.frames = recipe, frames
        weights = local_weights(recipe.name) if download else None
        self.network: Any = timm.create_model(
            recipe.name, pretrained=download, pretrained_cfg_overlay=weights, num_classes=0, **recipe.arguments
        )
        with torch.no_grad():
            # timm's own attributes for this differ between families.
            self.width = self.network.eval()(torch.zeros(1, 3, recipe.input_size, recipe.input_size)).shape[1]
        self.train()

    def pixels_seen(self, inputs: Tensor) -> int:
        return self.recipe.input_size**2

    def forward(self, inputs: Tensor) -> Output:
        images = self.recipe.frame(inputs) if self.frames else inputs
        if not hasattr(self.network, "forward_intermediates"):
            return Output(self.network(images))
        last, maps = self.network.forward_intermediates(images)
        return Output(self.network.forward_head(last), tuple(maps))

"""The fully connected network of the MNIST protocols, with Xavier-uniform weights and zero biases."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from dail_core.models.extractor import Extractor, Output


class Perceptron(Extractor):
    title = "perceptron"

    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=16384)], ...], Field(min_length=1)] = (100, 100)
    """The widths of the hidden layers."""
    grey: bool = False
    """It reads only the first channel, as is enough for grey images."""

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.channels = 1 if self.grey else 3
        sizes = pairwise([self.channels * image_size**2, *self.layers])
        self.stages = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.width, self.wants_signed_features = self.layers[-1], False
        for weights in self.parameters():
            (nn.init.xavier_uniform_ if weights.dim() == 2 else nn.init.zeros_)(weights)

    def forward(self, inputs: Tensor) -> Output:
        values, maps = inputs[:, : self.channels].flatten(1), []
        for layer in self.stages:
            signed = layer(values)
            values = signed.relu()
            maps.append(signed[:, :, None, None])
        return Output(signed if self.wants_signed_features else values, tuple(maps))

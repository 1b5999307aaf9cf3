"""What every backbone provides."""

from typing import NamedTuple

from torch import Tensor, nn


class Output(NamedTuple):
    features: Tensor
    maps: tuple[Tensor, ...] = ()
    """Each stage's feature map before its ReLU, for methods that distil them."""


class Extractor(nn.Module):
    width: int
    """The length of a feature vector."""

    def forward(self, inputs: Tensor) -> Output:
        raise NotImplementedError

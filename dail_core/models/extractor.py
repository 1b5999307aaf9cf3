"""What every backbone provides."""

from typing import ClassVar, NamedTuple

from torch import Tensor, nn


class Output(NamedTuple):
    features: Tensor
    maps: tuple[Tensor, ...] = ()
    """Each stage's feature map before its ReLU, for methods that distil them."""


class Extractor(nn.Module):
    """A backbone takes the image size as its only argument."""

    title: ClassVar[str] = ""
    replayable: ClassVar[bool] = False
    """As for a method. Only a class of your own has to say so."""
    width: int
    """The length of a feature vector."""
    wants_signed_features: bool
    """Set by dail once the network is made: whether the head compares directions, and so needs the whole sphere."""

    def see_first_images(self, inputs: Tensor) -> None:
        """Called before the first session trains, with a sample of its images, to start weights from the data."""

    def pixels_seen(self, inputs: Tensor) -> int:
        """Of one image, after any scaling of its own."""
        return inputs[0, 0].numel()

    def forward(self, inputs: Tensor) -> Output:
        raise NotImplementedError

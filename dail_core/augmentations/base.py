"""What the loop asks of an augmentation, and moves that several share."""

from typing import ClassVar

import torch
from torch import Tensor


class Augmentation:
    title: ClassVar[str] = ""
    mean: ClassVar[tuple[float, ...]] = (0.5, 0.5, 0.5)
    std: ClassVar[tuple[float, ...]] = (0.5, 0.5, 0.5)
    """All inputs are normalised by these two, unless a pretrained network has its own."""
    replayable: ClassVar[bool] = False
    """As for a method. Only a class of your own has to say so."""
    changes_images: ClassVar[bool] = True
    """If not, frozen networks need to see each image only once."""

    def __call__(self, pixels: Tensor) -> Tensor:
        """As `as_floats`, with a change drawn for each image."""
        return as_floats(pixels)


def as_floats(pixels: Tensor) -> Tensor:
    """From bytes as (images, height, width, 3) to values from 0 to 1 as (images, 3, height, width), channels last."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def shifted(images: Tensor, chosen: Tensor, most: int) -> Tensor:
    """The chosen images, each moved by up to `most` pixels along both axes. Their borders fill the gap."""
    size, device = images.shape[2], images.device
    moves = torch.randint(-most, most + 1, (2, len(images), 1), device=device) * chosen[:, None]
    rows, columns = (moves + torch.arange(size, device=device)).clamp(0, size - 1)
    return take(images.permute(0, 2, 3, 1), rows, columns).permute(0, 3, 1, 2)


def take(pixels: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """From (images, height, width, 3), each image's own rows and columns."""
    places = rows[:, :, None] * pixels.shape[2] + columns[:, None, :]
    return pixels.flatten(1, 2).gather(1, places.view(len(pixels), -1, 1).expand(-1, -1, 3)).view(*places.shape, 3)

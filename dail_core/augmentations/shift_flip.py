"""A light augmentation for short schedules: a small shift, with the border mirrored into the gap, and a flip."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from dail_core.augmentations.base import Augmentation, as_floats, take
from dail_core.settings.section import FIT


class ShiftFlip(Augmentation):
    title = "shift and flip"
    mean = (0.48, 0.48, 0.48)
    std = (0.26, 0.26, 0.26)

    largest_shift: Annotated[int, Field(ge=0, le=7), FIT] = 2
    """In pixels, along each axis."""
    flip: Annotated[bool, FIT] = True
    """Mirror half of the images. Turn it off for digits and text."""

    def __call__(self, pixels: Tensor) -> Tensor:
        count, last, device = len(pixels), pixels.shape[1] - 1, pixels.device
        moves = torch.randint(-self.largest_shift, self.largest_shift + 1, (2, count, 1), device=device)
        rows, columns = last - (last - (moves + torch.arange(last + 1, device=device)).abs()).abs()
        if self.flip:
            columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
        return as_floats(take(pixels, rows, columns))

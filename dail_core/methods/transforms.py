"""Meta-DR's image manipulations, on whole batches of values from 0 to 1.

Each takes its strength as a tensor from 0 to 1, so that a CUDA graph draws it afresh. torchvision's take numbers.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

Operation = Callable[[Tensor, Tensor], Tensor]

OPERATIONS_COMPOSED = 2


def brightness(images: Tensor, level: Tensor) -> Tensor:
    return images * _factor(level)


def saturation(images: Tensor, level: Tensor) -> Tensor:
    return torch.lerp(greyscale(images, level), images, _factor(level))


def contrast(images: Tensor, level: Tensor) -> Tensor:
    return torch.lerp(greyscale(images, level).mean(dim=(1, 2, 3), keepdim=True), images, _factor(level))


def solarise(images: Tensor, level: Tensor) -> Tensor:
    return torch.where(images >= (75 + 180 * level) / 255, 1 - images, images)


def greyscale(images: Tensor, level: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return torch.add(0.299 * red + 0.587 * green, blue, alpha=0.114).expand_as(images)


def invert(images: Tensor, level: Tensor) -> Tensor:
    return images.neg() + 1


def rotate(images: Tensor, level: Tensor) -> Tensor:
    angle = math.radians(60) * (2 * level - 1)
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    turn = torch.stack([cos, -sin, zero, sin, cos, zero]).view(1, 2, 3)
    grid = F.affine_grid(turn, [1, *images.shape[1:]], align_corners=False)
    return F.grid_sample(images, grid.expand(len(images), -1, -1, -1), align_corners=False)


def add_noise(images: Tensor, level: Tensor) -> Tensor:
    return images + level * (30 / 255) * torch.randn_like(images)


def blur(images: Tensor, level: Tensor) -> Tensor:
    return F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)


_COLOUR = (brightness, saturation, contrast, solarise, greyscale, invert)
TRANSFORM_SETS: dict[str, Sequence[Operation]] = {
    "colour": _COLOUR,
    "rotation": (*_COLOUR, rotate),
    "noise": (*_COLOUR, rotate, add_noise, blur),
}


def random_domain(images: Tensor, operations: Sequence[Operation]) -> Tensor:
    """One random composition of operations, the same for every image."""
    for _ in range(OPERATIONS_COMPOSED):
        chosen, level = torch.randint(len(operations), (), device=images.device), images.new_empty(()).uniform_()
        for place, operation in enumerate(operations):
            # On a GPU, running them all is cheaper than waiting to learn which one was drawn.
            if images.is_cuda or chosen == place:
                images = torch.where(chosen == place, operation(images, level), images)
        images = images.clamp(0, 1)
    return images


def _factor(level: Tensor) -> Tensor:
    return 0.2 + 1.6 * level

"""Appendix A's augmentation: drawn for each image, computed on whole batches, on the device that trains."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

PADDING = 4
BRIGHTNESS = 63 / 255
CROP_AREA = (0.08, 1.0)
CROP_RATIO = 4 / 3
CROP_ATTEMPTS = 10


def as_floats(pixels: Tensor) -> Tensor:
    """From bytes as (images, height, width, 3) to values from 0 to 1 as (images, 3, height, width), channels last."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def crop_flip_brighten(pixels: Tensor) -> Tensor:
    count, size, device = len(pixels), pixels.shape[1], pixels.device
    steps = torch.arange(size, device=device)
    top, left = torch.randint(2 * PADDING + 1, (2, count, 1), device=device)
    rows = top + steps
    columns = left + torch.where(torch.rand(count, 1, device=device) < 0.5, steps.flip(0), steps)
    padded = F.pad(pixels, (0, 0, PADDING, PADDING, PADDING, PADDING))
    brightness = torch.empty(count, 1, 1, 1, device=device).uniform_(1 - BRIGHTNESS, 1 + BRIGHTNESS)
    return as_floats(_take(padded, rows, columns)).mul_(brightness).clamp_(max=1)


def shifted(images: Tensor, chosen: Tensor, most: int) -> Tensor:
    """The chosen images, each moved by up to `most` pixels along both axes. Their borders fill the gap."""
    size, device = images.shape[2], images.device
    moves = torch.randint(-most, most + 1, (2, len(images), 1), device=device) * chosen[:, None]
    rows, columns = (moves + torch.arange(size, device=device)).clamp(0, size - 1)
    return _take(images.permute(0, 2, 3, 1), rows, columns).permute(0, 3, 1, 2)


def _take(pixels: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """From (images, height, width, 3), each image's own rows and columns."""
    places = rows[:, :, None] * pixels.shape[2] + columns[:, None, :]
    return pixels.flatten(1, 2).gather(1, places.view(len(pixels), -1, 1).expand(-1, -1, 3)).view(*places.shape, 3)


def resized_crop_flip(pixels: Tensor) -> Tensor:
    count, device = len(pixels), pixels.device
    area = torch.empty(count, CROP_ATTEMPTS, 1, device=device).uniform_(*CROP_AREA)
    log_ratio = torch.empty_like(area).uniform_(-math.log(CROP_RATIO), math.log(CROP_RATIO))
    attempts = (area * torch.cat([log_ratio, -log_ratio], dim=2).exp()).sqrt()
    first_that_fits = (attempts <= 1).all(dim=2).byte().argmax(dim=1)
    sides = attempts[torch.arange(count, device=device), first_that_fits].clamp(max=1)
    centres = (1 - sides) * (2 * torch.rand_like(sides) - 1)
    sides[:, 0] *= torch.where(torch.rand(count, device=device) < 0.5, -1, 1)
    images = as_floats(pixels)
    grid = F.affine_grid(
        torch.cat([sides.diag_embed(), centres[..., None]], 2), list(images.shape), align_corners=False
    )
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


AUGMENTATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": as_floats,
    "cifar": crop_flip_brighten,
    "domainnet": resized_crop_flip,
}

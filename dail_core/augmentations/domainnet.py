"""Appendix A's augmentation for DomainNet: a resized crop and a flip."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.augmentations.base import Augmentation, as_floats

CROP_AREA = (0.08, 1.0)
CROP_RATIO = 4 / 3
CROP_ATTEMPTS = 10


class ResizedCropFlip(Augmentation):
    title = "resized crop and flip"

    def __call__(self, pixels: Tensor) -> Tensor:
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

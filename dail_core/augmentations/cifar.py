"""Appendix A's augmentation for CIFAR: a crop, a flip and a change of brightness."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.augmentations.base import Augmentation, as_floats, take

PADDING = 4
BRIGHTNESS = 63 / 255


class CropFlipBrighten(Augmentation):
    title = "crop, flip and brightness"
    mean = (0.5071, 0.4867, 0.4408)
    std = (0.2675, 0.2565, 0.2761)

    def __call__(self, pixels: Tensor) -> Tensor:
        count, size, device = len(pixels), pixels.shape[1], pixels.device
        steps = torch.arange(size, device=device)
        top, left = torch.randint(2 * PADDING + 1, (2, count, 1), device=device)
        rows = top + steps
        columns = left + torch.where(torch.rand(count, 1, device=device) < 0.5, steps.flip(0), steps)
        padded = F.pad(pixels, (0, 0, PADDING, PADDING, PADDING, PADDING))
        brightness = torch.empty(count, 1, 1, 1, device=device).uniform_(1 - BRIGHTNESS, 1 + BRIGHTNESS)
        return as_floats(take(padded, rows, columns)).mul_(brightness).clamp_(max=1)

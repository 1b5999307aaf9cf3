"""iCaRL's herding: each pick brings the mean of the picks closest to the mean of all."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core import flops
from dail_core.memory.base import MemoryRule

TIE = 1e-6
"""Herding takes the first of scores this close. Two images always tie, and rounding should not choose."""


class Herding(MemoryRule):
    title = "herding"

    def pick(self, features: Tensor, count: int) -> Tensor:
        return herd(features, count)


def herd(features: Tensor, count: int) -> Tensor:
    # On the host, since a GPU would spend its time waiting for the launches of each turn.
    units = F.normalize(features, dim=1).cpu()
    flops.add(2 * count * units.numel())
    mean = units.mean(dim=0)
    direction, taken = mean.clone(), units.new_zeros(len(units))
    picks = []
    for _ in range(count):
        scores = torch.addmv(taken, units, direction).numpy()
        picks.append(pick := int((scores >= scores.max() - TIE).argmax()))
        taken[pick] = -torch.inf
        direction += mean - units[pick]
    return torch.tensor(picks, dtype=torch.int64)

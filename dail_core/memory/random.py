"""Exemplars by lot."""

import torch
from torch import Tensor

from dail_core.memory.base import MemoryRule


class Random(MemoryRule):
    title = "random"

    def pick(self, features: Tensor, count: int) -> Tensor:
        return torch.randperm(len(features))[:count]

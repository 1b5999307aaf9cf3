"""Joint, the upper bound: go on training the last network on all images so far."""

import torch
from torch import Tensor

from dail_core.methods.base import Method
from dail_core.methods.memoryless import MEMORY_RULE


class Joint(Method):
    title = "Joint"
    table_bound = "upper"
    replayable = True
    default_settings = {"mixture.enabled": False}
    fixed_settings = {"memory.size": 10_000_000}  # the most that it can be
    ignored_settings = (*MEMORY_RULE, "memory.shift")

    def choose_exemplars(self) -> Tensor:
        return torch.arange(len(self.session.labels))

"""What methods share that keep no images."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from dail_core.methods.base import Method

MEMORY_RULE = ("memory.balance", "memory.selection", "memory.per_class")
"""The settings without effect on a method that chooses its own exemplars."""


class Memoryless(Method):
    fixed_settings: ClassVar[Mapping[str, Any]] = {"memory.size": 0}
    ignored_settings: ClassVar[tuple[str, ...]] = (*MEMORY_RULE, "memory.shift")

    def choose_exemplars(self) -> Tensor:
        return self.session.labels.new_empty(0)

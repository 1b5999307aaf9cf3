"""The kinds of part."""

import importlib
from typing import NamedTuple

from dail_core.settings.parts import Role


class Kind(NamedTuple):
    package: str
    """Each of its files that holds a class with a `title` is a built-in part."""
    base: str
    section: str
    """Of the settings that such parts declare, and of the setting that names a user's file."""

    def base_class(self) -> type:
        module, _, name = self.base.rpartition(".")
        found: type = getattr(importlib.import_module(f"dail_core.{module}"), name)
        return found


_HEADS = Kind("heads", "heads.base.Head", "method")

KINDS: dict[Role, Kind] = {
    "method": Kind("methods", "methods.base.Method", "method"),
    "head": _HEADS,
    "read_out": _HEADS,
    "growth": Kind("growth", "growth.base.Growth", "method"),
    "backbone": Kind("backbones", "models.extractor.Extractor", "model"),
    "memory": Kind("memory", "memory.base.MemoryRule", "method"),
    "augmentation": Kind("augmentations", "augmentations.base.Augmentation", "method"),
}

"""Finding a head or a method by the name of its module."""

import importlib
from types import ModuleType
from typing import TypeVar

Part = TypeVar("Part")


def defined_in(module: ModuleType, base: type[Part]) -> list[type[Part]]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
    ]


def built_in(package: str, name: str, base: type[Part]) -> type[Part]:
    (part,) = defined_in(importlib.import_module(f"dail_core.{package}.{name}"), base)
    return part

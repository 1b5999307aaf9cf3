"""Which code a stage, and a whole run, depend on."""

import functools
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from dail_core.code import code_digest
from dail_core.hashing import digest
from dail_core.registry.built_in import built_in
from dail_core.registry.kinds import KINDS
from dail_core.settings import Settings, StageKind
from dail_core.settings.parts import Part

_ROOTS = {"fit": "dail_core.training.resuming", "consolidate": "dail_core.training.consolidate"}


def stage_code(kind: StageKind, settings: Settings) -> str:
    """`settings` are the stage's own, which name only the parts that act in it."""
    return digest(code_digest([_ROOTS[kind]]), {role: part_code(part) for role, part in settings.parts.items()})


@functools.lru_cache(maxsize=256)
def part_code(part: Part) -> str:
    return digest(part.own_code, code_digest(part.rests_on), _timm_version() if ":" in part.name else None)


@dataclass(frozen=True)
class Code:
    """What tables keep runs apart by. Runs that differ only in their choice of built-in parts agree in `shared`."""

    shared: str
    method: str
    backbone: str
    """Empty for a built-in network."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        others = dict(settings.parts)
        method, backbone = others.pop("method"), others.pop("backbone")
        own = sorted({part.own_code for part in others.values()} - {"", method.own_code})
        library = _timm_version() if settings.model.is_pretrained else ""
        return cls(
            _shared_code(), digest(part_code(method), own), part_code(backbone) if backbone.own_code else library
        )


@functools.cache
def _shared_code() -> str:
    parts = (outline.__module__ for role in KINDS if role != "method" for outline in built_in(role).values())
    return code_digest([*_ROOTS.values(), *parts])


@functools.cache
def _timm_version() -> str:
    return f"timm {version('timm')}"

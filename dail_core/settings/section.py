"""What a group of settings is made of, and the marks that its fields carry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

StageKind = Literal["fit", "consolidate"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


@dataclass(frozen=True)
class Acts:
    """The stages that are handed a setting, and so have it in their key.

    A setting without this mark only selects data, and enters the key through the content of that data.
    """

    stages: tuple[StageKind, ...]
    from_session: int = 1

    def covers(self, kind: StageKind, session: int) -> bool:
        return kind in self.stages and session >= self.from_session


FIT = Acts(("fit",))
LATER_FIT = Acts(("fit",), from_session=2)
CONSOLIDATE = Acts(("consolidate",))
LATER_CONSOLIDATE = Acts(("consolidate",), from_session=2)
EVERY_STAGE = Acts(("fit", "consolidate"))


@dataclass(frozen=True)
class Needs:
    """A condition without which a setting has no effect."""

    wording: str
    holds: Callable[[Any], bool]
    """Takes the run's `Settings`."""


@dataclass(frozen=True)
class MayBePath:
    """Marks a setting that takes either a built-in name or a path, which is relative to the file that gives it."""

    is_path: Callable[[str], bool]


PATH = MayBePath(lambda name: True)

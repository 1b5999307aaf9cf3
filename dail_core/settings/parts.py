"""The classes that a run is put together from, in a form that needs no torch and can be sent to a worker."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dail_core.settings.section import Acts, StageKind

Role = Literal["method", "head", "read_out", "growth", "backbone", "memory", "augmentation"]

MODEL_ROLES: tuple[Role, ...] = ("backbone", "growth", "head", "read_out")
"""The parts that a stored model is built from."""

ONLY_IN: dict[Role, StageKind] = {"read_out": "consolidate", "memory": "consolidate"}


class SourceFile(NamedTuple):
    module: str
    """Its dotted name, counted from the folder of the user's file."""
    text: str
    path: str
    """Only for messages."""


class Slot(NamedTuple):
    """An attribute of a class that takes a setting's value."""

    attribute: str
    setting: str
    acts: Acts


@dataclass(frozen=True)
class Part:
    name: str
    """As settings and stores name it: a built-in one after its file, any other after its class."""
    class_name: str
    slots: tuple[Slot, ...]
    rests_on: tuple[str, ...]
    """The modules of dail_core whose code it runs."""
    module: str = ""
    """Where to import it from, if it is built in or installed."""
    files: tuple[SourceFile, ...] = field(default=(), repr=False)
    """Otherwise the user's file and those that it imports. They travel, so the text in a key is the text that runs."""
    pickled: bytes = field(default=b"", repr=False, compare=False)
    """Or the class itself, if it was given as an object."""
    own_code: str = ""
    """The digest of its code outside dail."""

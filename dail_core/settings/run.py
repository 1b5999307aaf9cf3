"""One typed object that describes a run."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field
from pydantic.fields import FieldInfo

from dail_core.settings.data import DataSettings
from dail_core.settings.memory import MemorySettings
from dail_core.settings.method import MethodSettings
from dail_core.settings.mixture import MixtureSettings
from dail_core.settings.model import ModelSettings
from dail_core.settings.parts import ONLY_IN, Part, Role
from dail_core.settings.section import EVERY_STAGE, Acts, Section, StageKind
from dail_core.settings.train import TrainSettings

Flat = dict[str, Any]
"""Settings under their dotted names."""


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**63), EVERY_STAGE] = 1993
    """Decides weights, batches, augmentation and exemplars, but not the order of sessions."""

    evaluate: Literal["test", "validation"] = "test"
    """Report accuracy on the test images, or on a fixed stratified tenth of the training images that is held out."""

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    method: MethodSettings = MethodSettings()
    mixture: MixtureSettings = MixtureSettings()
    memory: MemorySettings = MemorySettings()
    train: TrainSettings = TrainSettings()

    # `config.resolve` fills in the rest.
    parts: dict[Role, Part] = Field(default={}, exclude=True)
    declared: Flat = Field(default={}, exclude=True)
    """The values of the settings that parts declare or borrow."""
    given: Flat = Field(default={}, exclude=True)
    """What the preset, the file and the flags gave, as opposed to defaults and what was derived."""
    traits: Flat = Field(default={}, exclude=True)
    """The method's constants that planning and tables need."""
    idle: dict[str, str] = Field(default={}, exclude=True)
    """For each setting that has no effect on this run, what it would need."""
    withheld: frozenset[str] = Field(default=frozenset(), exclude=True)
    """The settings of the sections that no stage of this run reads."""

    def __hash__(self) -> int:
        return hash((self.model_dump_json(warnings=False), *self.parts.values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and (self.flat(), self.parts) == (other.flat(), other.parts)

    def flat(self) -> Flat:
        """Every setting that this object holds, as a JSON value."""
        return flatten(self.model_dump(mode="json", warnings=False)) | self.declared

    def unmet_need(self, name: str) -> str | None:
        """Why a setting has no effect on this run, or None if it has one."""
        return self.idle.get(name)

    def effective(self) -> Flat:
        """The settings that have an effect on this run."""
        return {name: value for name, value in self.flat().items() if name not in self.idle}

    def for_stage(self, kind: StageKind, session: int) -> Self:
        """A copy with only the settings that act in a stage, so that reading another raises AttributeError."""
        sections = {name: value.model_copy() for name, value in self if isinstance(value, Section)}
        parts = {role: part for role, part in self.parts.items() if ONLY_IN.get(role, kind) == kind}
        slots = (slot for part in parts.values() for slot in part.slots if slot.acts.covers(kind, session))
        declared = {slot.setting: self.declared[slot.setting] for slot in slots if slot.setting not in self.idle}
        own = {"train": self.train.in_session(session), "parts": parts, "declared": declared, "given": {}, "idle": {}}
        restricted = self.model_copy(update=sections | own)
        for name, acts in _ACTS.items():
            if not acts or not acts.covers(kind, session) or name in self.withheld:
                section, _, field = name.rpartition(".")
                del vars(getattr(restricted, section) if section else restricted)[field]
        return restricted


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in nested.items():
        is_section = isinstance(value, Mapping) and f"{prefix}{name}" != "data.source"
        flat |= flatten(value, f"{prefix}{name}.") if is_section else {f"{prefix}{name}": value}
    return flat


def _fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        elif not field.exclude:
            yield prefix + name, field


def marks[Mark](field: FieldInfo, kind: type[Mark]) -> list[Mark]:
    return [mark for mark in field.metadata if isinstance(mark, kind)]


FIELDS = dict(_fields(Settings))
"""The declaration of each setting of the sections, under its dotted name. Parts declare more."""

_ACTS = {name: next(iter(marks(field, Acts)), None) for name, field in FIELDS.items()}

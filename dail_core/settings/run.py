"""One typed object that describes a run."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field
from pydantic.fields import FieldInfo

from dail_core.settings.data import DataSettings
from dail_core.settings.memory import MemorySettings
from dail_core.settings.method import MethodSettings
from dail_core.settings.mixture import MixtureSettings
from dail_core.settings.model import ModelSettings
from dail_core.settings.pluggable import Pluggable
from dail_core.settings.section import EVERY_STAGE, Acts, Needs, Section, StageKind
from dail_core.settings.train import TrainSettings

Flat = dict[str, Any]
"""Settings under their dotted names."""

PLACES = ("data.source", "method.file", "model.file")
"""Settings that say where something lies. What lies there identifies a run, and they do not."""

Mark = TypeVar("Mark")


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

    def flat(self) -> Flat:
        """Every setting that this object holds, as a JSON value."""
        return flatten(self.model_dump(mode="json", warnings=False))

    def unmet_need(self, name: str) -> str | None:
        """Why a setting has no effect on this run, or None if it has one."""
        if is_option(name):
            section, _, option = name.split(".", 2)
            declared = option in getattr(self, section).own_options
            return None if declared else f"the class in {section}.file that declares it"
        return next((need.wording for need in marks(name, Needs) if not need.holds(self)), None)

    def effective(self) -> Flat:
        """The settings that have an effect on this run."""
        return {name: value for name, value in self.flat().items() if self.unmet_need(name) is None}

    def for_stage(self, kind: StageKind, session: int) -> Self:
        """A copy with only the settings that act in a stage, so that reading another raises AttributeError."""
        sections = {name: value.model_copy() for name, value in self if isinstance(value, Section)}
        restricted = self.model_copy(update=sections)
        for name in FIELDS:
            acts = any(kind in mark.stages and session >= mark.from_session for mark in marks(name, Acts))
            if not acts or self.unmet_need(name):
                section, _, field = name.rpartition(".")
                del vars(getattr(restricted, section) if section else restricted)[field]
        for pluggable in (restricted.method, restricted.model):
            vars(pluggable)["options"] = pluggable.own_options
        return restricted


def is_option(name: str) -> bool:
    """Whether the name has the form of a setting that a user's own class declares."""
    return name.startswith(("method.options.", "model.options."))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in nested.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def _fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        elif name not in Pluggable.model_fields:
            yield prefix + name, field


FIELDS = dict(_fields(Settings))
"""Every setting's declaration, under its dotted name."""


def marks(name: str, kind: type[Mark]) -> list[Mark]:
    return [mark for mark in FIELDS[name].metadata if isinstance(mark, kind)]

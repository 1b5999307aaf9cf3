"""What the sections of the method and the model share: either may name a class in the user's own file."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from dail_core.settings.section import Section


@dataclass(frozen=True)
class Plugin:
    """A user's class as text. It travels with the settings, so that the text in a key is the text that runs."""

    name: str
    source: str
    path: str
    """Only for messages."""
    options: tuple[str, ...]
    """The settings that the class declares."""
    parents: tuple[str, ...]
    """The modules of dail_core that it inherits from."""
    uses: tuple[str, ...]
    """The modules of dail_core whose classes its file names."""


class Pluggable(Section):
    options: dict[str, Any] = {}  # noqa: RUF012
    """The values of the settings that the file's classes declare."""

    plugin: Plugin | None = Field(default=None, exclude=True)

    def __hash__(self) -> int:
        return hash((self.model_dump_json(warnings=False), self.plugin))

    @property
    def own_options(self) -> dict[str, Any]:
        return {name: self.options[name] for name in self.plugin.options} if self.plugin else {}

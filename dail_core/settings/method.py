"""The incremental-learning method."""

from typing import Annotated

from dail_core.settings.baselines import BaselineSettings
from dail_core.settings.pluggable import Pluggable
from dail_core.settings.section import EVERY_STAGE, PATH, Needs

BUILT_IN_METHODS = ("replay", "ucir", "podnet", "geodl", "der", "meta_dr")

OWN_METHOD = Needs("a method.name that is a class in the file", lambda run: run.method.plugin is not None)


class MethodSettings(Pluggable, BaselineSettings):
    name: Annotated[str, EVERY_STAGE] = "der"
    """replay, ucir, podnet, geodl, der, meta_dr, or a class in method.file. The mixture, if enabled, is added to it."""

    file: Annotated[str | None, PATH, OWN_METHOD] = None
    """A Python file with methods of your own. Their settings are named method.options.NAME."""

    def builds_on(self, *names: str) -> bool:
        """Whether this is one of the named built-in methods, or inherits from one."""
        parents = self.plugin.parents if self.plugin else ()
        return any(name == self.name or f"dail_core.methods.{name}" in parents for name in names)

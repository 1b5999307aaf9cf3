"""The incremental-learning method. Each method declares its own settings on its class."""

from typing import Annotated

from dail_core.settings.section import CONSOLIDATE, EVERY_STAGE, PATH, Needs, Section

OWN_PART = Needs(
    "a method, head, memory rule or augmentation that is a class in the file",
    lambda run: any(part.files for role, part in run.parts.items() if role != "backbone"),
)


class MethodSettings(Section):
    name: Annotated[str, EVERY_STAGE] = "der"
    """A built-in method, or a class of your own. The mixture, if enabled, is added to it."""

    file: Annotated[str | None, PATH, OWN_PART] = None
    """A Python file with your methods, heads, memory rules or augmentations. Their settings are method.options.NAME."""

    head: Annotated[str | None, EVERY_STAGE] = None
    """A head that trains in place of the method's own: a built-in one, or a class of your own."""

    read_out: Annotated[str | None, CONSOLIDATE] = None
    """A closed-form head that is fitted after each session and makes the predictions."""

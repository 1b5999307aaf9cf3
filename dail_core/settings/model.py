"""The feature extractor."""

from typing import Annotated, Literal

from dail_core.settings.section import EVERY_STAGE, Section


class ModelSettings(Section):
    backbone: Annotated[Literal["resnet18", "resnet32", "small"], EVERY_STAGE] = "resnet18"
    """The network. `small` has five layers and is meant for CPUs."""

"""The incremental-learning method."""

from typing import Annotated, Literal

from dail_core.settings.baselines import BaselineSettings
from dail_core.settings.section import EVERY_STAGE


class MethodSettings(BaselineSettings):
    name: Annotated[Literal["replay", "ucir", "podnet", "geodl", "der", "meta_dr"], EVERY_STAGE] = "der"
    """The method that the mixture, if enabled, is added to."""

"""The incremental-learning method, and each method's own settings."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, LATER_CONSOLIDATE, LATER_FIT, Needs, Section

DER = Needs('method.name = "der"', lambda run: run.method.name == "der")
WITHOUT_MIXTURE = Needs("mixture.enabled = false", lambda run: not run.mixture.enabled)


class MethodSettings(Section):
    name: Annotated[Literal["replay", "der"], EVERY_STAGE] = "der"
    """The method that the mixture, if enabled, is added to."""

    auxiliary_weight: Annotated[float, Field(ge=0), LATER_FIT, DER] = 1.0
    """DER: the weight of the auxiliary head's loss."""

    temperature: Annotated[float, Field(gt=0), LATER_CONSOLIDATE, DER, WITHOUT_MIXTURE] = 5.0
    """DER: logits are divided by this while the classifier is retrained on balanced classes."""

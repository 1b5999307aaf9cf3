"""The feature extractor."""

from typing import Annotated

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, PATH, Needs, Section

TIMM = "timm:"
VECTORS = "vectors"

PRETRAINED = Needs('model.backbone = "timm:NAME"', lambda run: run.model.is_pretrained)
HAS_FEATURES = Needs(PRETRAINED.wording, lambda run: run.model.is_pretrained or run.model.takes_vectors)
IMAGES = Needs("images, not feature vectors", lambda run: not run.model.takes_vectors)
FROZEN = Needs("model.frozen = true", lambda run: run.model.frozen)
OWN_BACKBONE = Needs("a model.backbone that is a class in the file", lambda run: bool(run.parts["backbone"].files))


class ModelSettings(Section):
    backbone: Annotated[str, EVERY_STAGE] = "resnet18"
    """A built-in network, timm:NAME (pretrained), a class of your own, or vectors for ready-made features."""

    file: Annotated[str | None, PATH, OWN_BACKBONE] = None
    """A Python file with backbones of your own. Their settings are named model.options.NAME."""

    frozen: Annotated[bool, EVERY_STAGE, HAS_FEATURES] = False
    """Compute the pretrained network's features once, without augmentation, and train two layers on top of them."""

    input_size: Annotated[Annotated[int, Field(ge=16, le=1024)] | None, EVERY_STAGE, PRETRAINED] = None
    """The side to which images are scaled for the pretrained network. Unset: the side it was trained at."""

    hidden: Annotated[int, Field(ge=1, le=16384), EVERY_STAGE, HAS_FEATURES, FROZEN] = 256
    """Our choice: the width of the first layer on top of a frozen network."""

    width: Annotated[int, Field(ge=2, le=16384), EVERY_STAGE, HAS_FEATURES, FROZEN] = 64
    """Our choice: the width of the second layer, whose output the head takes as features."""

    @property
    def is_pretrained(self) -> bool:
        return self.backbone.startswith(TIMM)

    @property
    def takes_vectors(self) -> bool:
        return self.backbone == VECTORS

"""The built-in methods' own settings. Defaults are for CIFAR-100 or, for Meta-DR, for digits."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.mixture import ENABLED
from dail_core.settings.section import FIT, LATER_CONSOLIDATE, LATER_FIT, Needs, Section


def _method(*names: str) -> Needs:
    return Needs(
        "method.name = " + " or ".join(f'"{name}"' for name in names), lambda run: run.method.builds_on(*names)
    )


UCIR, PODNET, GEODL, DER, META_DR = map(_method, ("ucir", "podnet", "geodl", "der", "meta_dr"))
DISTILLING = _method("ucir", "podnet", "geodl")
WITHOUT_MIXTURE = Needs("mixture.enabled = false", lambda run: not run.mixture.enabled)


class BaselineSettings(Section):
    distil_on: Annotated[Literal["all", "memory"] | None, LATER_FIT, DISTILLING] = None
    """UCIR, PODNet, GeoDL: whose features are held to the old network's. Unset: memory if a class returns, else all."""

    less_forget_weight: Annotated[float, Field(ge=0), LATER_FIT, UCIR] = 5.0
    """UCIR: λ_base, which is multiplied by √(old classes / incoming classes). 10 on ImageNet."""

    ranking_weight: Annotated[float, Field(ge=0), LATER_FIT, UCIR] = 1.0
    """UCIR: the weight of the margin ranking loss."""

    ranking_margin: Annotated[float, Field(ge=0, le=2), LATER_FIT, UCIR] = 0.5
    """UCIR: by how much an old class's cosine should exceed those of new classes."""

    ranking_rivals: Annotated[int, Field(ge=1), LATER_FIT, UCIR] = 2
    """UCIR: K, how many of the highest-scoring new classes an old class is ranked against."""

    spatial_weight: Annotated[float, Field(ge=0), LATER_FIT, PODNET] = 3.0
    """PODNet: the weight of pooled feature maps, multiplied by √(classes / incoming classes). 8 on ImageNet."""

    flat_weight: Annotated[float, Field(ge=0), LATER_FIT, PODNET] = 1.0
    """PODNet: the weight of the final features, multiplied likewise. 10 on ImageNet."""

    tuning_epochs: Annotated[int, Field(ge=0), LATER_CONSOLIDATE, PODNET, WITHOUT_MIXTURE] = 20
    """PODNet: passes over the new memory that tune the classifier alone. 0 skips them."""

    tuning_lr: Annotated[float, Field(gt=0), LATER_CONSOLIDATE, PODNET, WITHOUT_MIXTURE] = 0.05
    """PODNet: the learning rate of those passes. 0.01 on ImageNet."""

    geodesic_weight: Annotated[float, Field(ge=0), LATER_FIT, GEODL] = 6.0
    """GeoDL: λ_base, multiplied as UCIR's is. 10 on ImageNet."""

    auxiliary_weight: Annotated[float, Field(ge=0), LATER_FIT, DER] = 1.0
    """DER: the weight of the auxiliary head's loss."""

    exemplars_as_other: Annotated[bool, LATER_FIT, DER, ENABLED] = True
    """DER with the mixture, our choice: the auxiliary head calls every exemplar "other", also of an incoming class."""

    temperature: Annotated[float, Field(gt=0), LATER_CONSOLIDATE, DER, WITHOUT_MIXTURE] = 5.0
    """DER: logits are divided by this while the classifier is retrained on balanced classes."""

    inner_lr: Annotated[float, Field(ge=0), FIT, META_DR] = 0.1
    """Meta-DR: α, the size of the trial step on transformed images."""

    recall_weight: Annotated[float, Field(ge=0), FIT, META_DR] = 1.0
    """Meta-DR: the weight of the loss on plain images after the trial step."""

    adapt_weight: Annotated[float, Field(ge=0), FIT, META_DR] = 1.0
    """Meta-DR: the weight of the loss on transformed images after the trial step."""

    transforms: Annotated[Literal["colour", "rotation", "noise"], FIT, META_DR] = "noise"
    """Meta-DR: the transformation set. rotation adds turns to colour, and noise adds noise and blur to that."""

    second_order: Annotated[bool, FIT, META_DR] = True
    """Meta-DR: differentiate through the trial step. false is the cheaper first-order approximation."""

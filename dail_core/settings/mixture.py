"""The vMF mixture head. Sections and equations are the paper's."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import CONSOLIDATE, EVERY_STAGE, FIT, LATER_FIT, Needs, Section

WITH_MIXTURE = Needs("mixture.enabled = true", lambda run: run.mixture.enabled)
WITHOUT_MIXTURE = Needs("mixture.enabled = false", lambda run: not run.mixture.enabled)
EXPANDING = Needs("mixture.expand_reduce = true", lambda run: run.mixture.expand_reduce)
RISING = Needs('a mixture.lambda_shape other than "constant"', lambda run: run.mixture.lambda_shape != "constant")


class MixtureSettings(Section):
    enabled: Annotated[bool, EVERY_STAGE] = True
    """Replace the method's own head by a vMF mixture for each class (Sec. 3.2)."""

    delta: Annotated[float, Field(ge=0, le=2), CONSOLIDATE, WITH_MIXTURE, EXPANDING] = 0.7
    """δ, Sec. 4.2: components closer than this are merged. We read it as Euclidean distance between unit means."""

    m: Annotated[int, Field(ge=1, le=1000), FIT, WITH_MIXTURE] = 30
    """m, Sec. 4.2: components added to each incoming class; without expand_reduce, all that a class ever has."""

    lambda_max: Annotated[float, Field(ge=0), FIT, WITH_MIXTURE] = 0.1
    """The height of λ, Eq. 6: the weight of the intra-class loss once it has warmed up."""

    lambda_warmup: Annotated[int, Field(ge=0), FIT, WITH_MIXTURE, RISING] = 10
    """The epochs that λ takes to rise from zero in each session (Sec. 4.2)."""

    lambda_shape: Annotated[Literal["linear", "cosine", "constant"], FIT, WITH_MIXTURE] = "linear"
    """How λ rises. The paper's is linear."""

    beta: Annotated[float, Field(ge=0), LATER_FIT, WITH_MIXTURE] = 1.0
    """β, Eq. 10: the weight of intra-class distillation."""

    eta: Annotated[float, Field(ge=0), FIT, WITH_MIXTURE] = 0.1
    """η, Eq. 10: the weight of the cluster regulariser."""

    kappa_max: Annotated[float, Field(ge=1), FIT, WITH_MIXTURE] = 7.0
    """Our choice: κ is learned from 1 up to this. Unbounded, it silences the loss before features gather at a mean."""

    e_step: Annotated[Literal["anchored", "nearest"], EVERY_STAGE, WITH_MIXTURE, EXPANDING] = "anchored"
    """Our choice, anchored: incoming images pick among new components, exemplars among inherited. nearest is Eq. 4."""

    assign_in_step: Annotated[bool, FIT, WITH_MIXTURE] = False
    """Take the E-step's features from each training step, which saves a pass. Unset: true under the fast recipe."""

    priors: Annotated[Literal["counted", "equal"], EVERY_STAGE, WITH_MIXTURE] = "counted"
    """Our choice, counted: in training, a component's prior is its number of images. equal is Eq. 7."""

    expand_reduce: Annotated[bool, EVERY_STAGE, WITH_MIXTURE] = True
    """Add components before each session and merge them after it (Sec. 3.3). Off in one row of Table 2."""

    distil_over: Annotated[Literal["memory", "batch"], LATER_FIT, WITH_MIXTURE] = "memory"
    """Divide the distillation term by a batch's exemplars, as Eq. 8 does, or by all its images."""

    min_share: Annotated[float, Field(ge=0, le=1), CONSOLIDATE, WITH_MIXTURE, EXPANDING] = 0.2
    """Our choice: a new component with less than this share of the members of its class's largest is dropped."""

    balance_steps: Annotated[int, Field(ge=0), CONSOLIDATE, WITH_MIXTURE] = 10
    """Our choice: full-batch steps that tune the means on the new memory. 0 skips them."""

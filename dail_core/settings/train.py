"""The optimisation of one session."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, FIT, Needs, Section

PAPER_RECIPE = Needs('train.recipe = "paper"', lambda run: run.train.recipe == "paper")


class TrainSettings(Section):
    recipe: Annotated[Literal["paper", "fast"], FIT] = "paper"
    """paper is Sec. 4.2. fast makes a quarter of the passes, on a one-cycle schedule, with cheaper E-steps."""

    epochs: Annotated[int, Field(ge=1, le=100_000), FIT] = 200
    """Passes over a session's incoming images and the memory."""

    batch_size: Annotated[int, Field(ge=2), FIT] = 128
    """Images in a step, over all workers."""

    lr: Annotated[float, Field(gt=0), FIT] = 0.1
    """The learning rate at its highest."""

    lr_drops: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], FIT, PAPER_RECIPE] = (0.4, 0.6)
    """The shares of the epochs after which the rate falls tenfold."""

    momentum: Annotated[float, Field(ge=0, lt=1), FIT] = 0.9
    """SGD's momentum. The paper gives none; its baselines use 0.9."""

    weight_decay: Annotated[float, Field(ge=0), FIT] = 0.0005
    """Sec. 4.2."""

    clip_norm: Annotated[float, Field(ge=0), FIT] = 2.0
    """Our choice: the gradient's norm is clipped to this, since distillation can spike. 0 turns clipping off."""

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "float32"
    """The extractors' arithmetic on CUDA. auto: bfloat16 if the card has it, else float16. Neither has run on a GPU."""

    cuda_graphs: Annotated[bool, FIT] = False
    """Replay steps as CUDA graphs, which saves their kernel launches. It has not been run on a GPU yet."""

    workers: Annotated[int, Field(ge=1, le=256), EVERY_STAGE] = 1
    """Ray Train workers that share each batch of this run."""

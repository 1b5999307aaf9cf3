"""The optimisation of one session."""

from typing import Annotated, Literal, Self

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, FIT, Needs, Section

FAST_DIVISOR = 4
FIRST_SESSIONS_OWN = ("epochs", "lr", "lr_drops", "weight_decay")

Schedule = Literal["steps", "cosine", "linear", "one_cycle"]
Drops = tuple[Annotated[float, Field(gt=0, lt=1)], ...]

MUON = Needs('train.optimiser = "muon"', lambda run: run.train.optimiser == "muon")
STEPS = Needs('train.schedule = "steps"', lambda run: run.train.schedule == "steps")
WARMS_UP = Needs('a train.schedule other than "one_cycle"', lambda run: run.train.schedule != "one_cycle")


class TrainSettings(Section):
    recipe: Annotated[Literal["paper", "fast"], FIT] = "paper"
    """paper is Sec. 4.2. fast makes a quarter of the passes, on a one-cycle schedule, with cheaper E-steps."""

    epochs: Annotated[int, Field(ge=1, le=100_000), FIT] = 200
    """Passes over a session's incoming images and the memory."""

    batch_size: Annotated[int, Field(ge=2), FIT] = 128
    """Images in a step, over all workers."""

    lr: Annotated[float, Field(gt=0), FIT] = 0.1
    """The learning rate at its highest."""

    optimiser: Annotated[Literal["sgd", "adamw", "muon"], FIT] = "sgd"
    """muon orthogonalises the steps of the network's weight matrices, and trains the rest by Nesterov SGD."""

    sgd_lr: Annotated[float, Field(gt=0), FIT, MUON] = 0.5
    """Under Muon, the highest rate of the biases and the head."""

    schedule: Annotated[Schedule, FIT] = "steps"
    """How the rate falls: at train.lr_drops, or to zero. Unset: one_cycle under the fast recipe."""

    lr_drops: Annotated[Drops, FIT, STEPS] = (0.4, 0.6)
    """The shares of the epochs after which the rate falls tenfold."""

    warmup: Annotated[float, Field(ge=0, lt=1), FIT, WARMS_UP] = 0.0
    """The share of the steps over which the rate first rises from zero."""

    momentum: Annotated[float, Field(ge=0, lt=1), FIT] = 0.9
    """The optimiser's momentum, which is AdamW's β₁. The paper gives none; its baselines use 0.9."""

    weight_decay: Annotated[float, Field(ge=0), FIT] = 0.0005
    """Sec. 4.2."""

    first_epochs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Takes the place of train.epochs in the first session."""

    first_lr: Annotated[float, Field(gt=0)] | None = None
    """Takes the place of train.lr in the first session."""

    first_lr_drops: Annotated[Drops | None, STEPS] = None
    """Takes the place of train.lr_drops in the first session."""

    first_weight_decay: Annotated[float, Field(ge=0)] | None = None
    """Takes the place of train.weight_decay in the first session."""

    clip_norm: Annotated[float, Field(ge=0), FIT] = 2.0
    """Our choice: the gradient's norm is clipped to this, since distillation can spike. 0 turns clipping off."""

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The extractors' arithmetic on CUDA. auto: bfloat16 if the card has it, else float16."""

    cuda_graphs: Annotated[bool, FIT] = True
    """Replay steps as CUDA graphs, which saves their kernel launches."""

    workers: Annotated[int, Field(ge=1, le=256), EVERY_STAGE] = 1
    """Ray Train workers that share each batch of this run."""

    @property
    def passes(self) -> int:
        """The epochs that are really run."""
        return self.epochs if self.recipe == "paper" else -(-self.epochs // FAST_DIVISOR)

    def in_session(self, session: int) -> Self:
        """A copy that holds the values of that session."""
        first = {name: getattr(self, f"first_{name}") for name in FIRST_SESSIONS_OWN} if session == 1 else {}
        return self.model_copy(update={name: value for name, value in first.items() if value is not None})


def epochs_for(share: float, epochs: int) -> int:
    """Of a further phase that lasts for a share of the main one."""
    return max(1, round(share * epochs))

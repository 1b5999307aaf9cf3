"""How long a phase trains, and at what learning rate."""

import math
from dataclasses import dataclass, replace
from typing import Self

from dail_core.settings.train import Schedule, TrainSettings

ONE_CYCLE_PEAK = 0.2


@dataclass(frozen=True)
class Optimisation:
    """The fields mean what the `train` settings of the same names do."""

    epochs: int
    lr: float
    batch_size: int = 128
    optimiser: str = "sgd"
    schedule: Schedule = "steps"
    lr_drops: tuple[float, ...] = ()
    warmup: float = 0.0
    momentum: float = 0.9
    weight_decay: float = 0.0005
    clip_norm: float = 0.0
    sgd_lr: float = 0.5

    @classmethod
    def of(cls, train: TrainSettings) -> Self:
        own = {name: value for name, value in vars(train).items() if name in cls.__dataclass_fields__}
        return replace(cls(**own), epochs=train.passes)

    def share_of_lr(self, epoch: int, step: int, steps: int) -> float:
        """At a step of an epoch, both counted from 0."""
        progress = (epoch + (step + 0.5) / steps) / self.epochs
        warmup = ONE_CYCLE_PEAK if self.schedule == "one_cycle" else self.warmup
        if progress < warmup:
            return progress / warmup
        if self.schedule == "steps":
            return 0.1 ** sum(epoch >= max(1, round(drop * self.epochs)) for drop in self.lr_drops)
        left = (1 - progress) / (1 - warmup)
        return (1 - math.cos(math.pi * left)) / 2 if self.schedule == "cosine" else left

"""How long a session trains, and at what learning rate. Planning reads this too, so it needs no torch."""

from dail_core.settings.train import TrainSettings

FAST_DIVISOR = 4
ONE_CYCLE_PEAK = 0.2


def passes(train: TrainSettings) -> int:
    """The epochs that are really run."""
    return train.epochs if train.recipe == "paper" else -(-train.epochs // FAST_DIVISOR)


def learning_rate(train: TrainSettings, epoch: int, step: int, steps: int) -> float:
    """At a step of an epoch, both counted from 0."""
    if train.recipe == "paper":
        return train.lr * 0.1 ** sum(epoch >= max(1, round(drop * train.epochs)) for drop in train.lr_drops)
    progress = (epoch + (step + 0.5) / steps) / passes(train)
    return train.lr * min(progress / ONE_CYCLE_PEAK, (1 - progress) / (1 - ONE_CYCLE_PEAK))

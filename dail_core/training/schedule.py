"""The learning rate."""

from dail_core.settings.train import TrainSettings

ONE_CYCLE_PEAK = 0.2


def learning_rate(train: TrainSettings, epoch: int, step: int, steps: int) -> float:
    """At a step of an epoch, both counted from 0."""
    if train.recipe == "paper":
        return train.lr * 0.1 ** sum(epoch >= max(1, round(drop * train.epochs)) for drop in train.lr_drops)
    progress = (epoch + (step + 0.5) / steps) / train.passes
    return train.lr * min(progress / ONE_CYCLE_PEAK, (1 - progress) / (1 - ONE_CYCLE_PEAK))

"""What the loop asks of a head."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.session import Batch, Session

Features = Callable[[], Tensor]
"""Computes the features of the session's images, without augmentation, under the current weights."""


class Grouping(NamedTuple):
    components: Tensor
    """For each of the session's images, its component within its class."""
    rows: dict[str, list[dict[str, Any]]]
    """For the result tables, with labels under `class`."""


class Head(nn.Module):
    """Starts with no classes. Its parameters and buffers are all that is stored, so it takes no arguments."""

    def grow(self, session: Session, width: int) -> None:
        """Makes room for the session's classes, and for features that may have become longer."""
        raise NotImplementedError

    def scores(self, features: Tensor) -> Tensor:
        """For each image and class; the highest is the prediction."""
        raise NotImplementedError

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, by name. The one that tells classes apart comes first."""
        return {"classification": F.cross_entropy(self.scores(features), batch.labels)}

    def start_epoch(self, session: Session, epoch: int, features: Features) -> Tensor:
        """The E-step: each image's component for this epoch, which counts from 0."""
        return torch.zeros_like(session.labels)

    def step_counts(self) -> list[Tensor]:
        """Buffers in which an epoch's steps count images. After it, they are summed over a run's workers."""
        return []

    def readings(self) -> dict[str, float]:
        """Columns of the `epochs` table."""
        return {}

    def end_fit(self) -> None:
        """Called after the last epoch, before the head is stored."""

    def reduce(self, session: Session, features: Tensor) -> Grouping:
        return Grouping(torch.zeros_like(session.labels), {})

    def balance(self, session: Session, features: Tensor, labels: Tensor) -> None:
        """Removes the bias towards incoming data, given the new memory."""

    def nearest_components(self, features: Tensor, labels: Tensor) -> Tensor:
        return torch.zeros_like(labels)

    def components_per_class(self) -> float:
        return 1.0

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

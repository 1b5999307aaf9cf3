"""What the loop asks of a head."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.session import Batch, Session
from dail_core.settings.section import Acts

Features = Callable[[], Tensor]
"""Computes the features of the session's images, without augmentation, under the current weights."""


class Grouping(NamedTuple):
    components: Tensor
    """For each of the session's images, its component within its class."""
    rows: dict[str, list[dict[str, Any]]]
    """For the result tables, with labels under `class`."""


class Head(nn.Module):
    """Starts with no classes. Its parameters and buffers are all that is stored, so it takes no arguments."""

    title: ClassVar[str] = ""
    compares_directions: ClassVar[bool] = False
    """It needs features on the whole sphere, so ResNet-18 leaves its last ReLU out."""
    has_components: ClassVar[bool] = False
    """`reduce` divides each class's images into components."""
    is_closed_form: ClassVar[bool] = False
    """`reduce` does all its learning, so it can read out any network."""
    needs_old_features: ClassVar[bool] = False
    """Its losses read `batch.old_features`."""
    can_restart: ClassVar[bool] = False
    """It has `restart`, and loses nothing but its training by it."""
    replayable: ClassVar[bool] = False
    """As for a method. Only a class of your own has to say so."""
    default_settings: ClassVar[Mapping[str, Any]] = {}
    """Other defaults for the run's settings, under their dotted names."""
    borrowed_settings: ClassVar[Mapping[str, Acts]] = {}
    """Settings of other sections that it reads as attributes, with the stages in which it does."""

    def grow(self, session: Session, width: int) -> None:
        """Makes room for the session's classes, and for features that may have become longer."""
        raise NotImplementedError

    def restart(self, session: Session, width: int) -> None:
        """Draws all weights anew."""
        raise NotImplementedError

    def begin_new_classes(self, session: Session, features: Features) -> None:
        """Points the weights of new classes at their images, if the head has a way to."""

    def scores(self, features: Tensor) -> Tensor:
        """For each image and class; the highest is the prediction."""
        raise NotImplementedError

    def logits(self, features: Tensor) -> Tensor:
        """For each image and class, on a scale where their softmax is the probability."""
        return self.scores(features)

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, by name. The one that tells classes apart comes first."""
        return {"classification": F.cross_entropy(self.logits(features), batch.labels)}

    def class_weights(self) -> nn.Parameter | None:
        """A row for each class, if `losses` can go on tuning them alone once the session has been fitted."""
        return None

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
        """Called once the network is fitted, with the features of the session's images."""
        return Grouping(torch.zeros_like(session.labels), {})

    def balance(self, session: Session, features: Tensor, kept: Tensor) -> None:
        """Removes the bias towards incoming data, given the places of the new memory."""

    def nearest_components(self, features: Tensor, labels: Tensor) -> Tensor:
        return torch.zeros_like(labels)

    def components_per_class(self) -> float:
        return 1.0

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def from_stored(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Converts what an earlier format of the store holds."""
        return tensors

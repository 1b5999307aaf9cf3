"""What heads and methods are told about a session. Domain labels are not part of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from dail_core.hashing import derive_seed
from dail_core.settings import Settings


@dataclass(frozen=True)
class Session:
    number: int
    """Counts from 1."""
    settings: Settings
    """Only those that act in the current stage."""
    classes: int
    """How many have been seen, this session's included. Labels are given in order of arrival."""
    old_classes: int
    """How many had been seen before this session. Labels from here on are new."""
    labels: Tensor
    """Of the incoming images, then of the memory's."""
    is_exemplar: Tensor
    arrivals: Tensor
    """For each image, the session that brought it."""
    widths: tuple[int, ...] = ()
    """When consolidating: of each network's features, which lie side by side."""
    unchanged_width: int = 0
    """When consolidating: how many leading features this session has left as they were."""
    carried: dict[str, Tensor] = field(default_factory=dict)
    per_image: dict[str, Tensor] = field(default_factory=dict)
    """These two are what the method left in the last stage."""

    @cached_property
    def is_incoming(self) -> Tensor:
        """For each class, whether this session brings images of it."""
        return self.classes_in(self.labels[~self.is_exemplar])

    @property
    def has_exemplars(self) -> Tensor:
        """For each class, whether the memory that the session began with holds images of it."""
        return self.classes_in(self.labels[self.is_exemplar])

    def classes_in(self, labels: Tensor) -> Tensor:
        """For each class, whether it is among the labels."""
        return torch.bincount(labels, minlength=self.classes) > 0

    def seed(self, purpose: str, epoch: int = 0) -> None:
        """Makes torch's next random numbers depend on the run's seed and on these arguments alone."""
        seed = derive_seed(self.settings.seed, self.number, epoch, purpose)
        torch.default_generator.manual_seed(seed)
        if self.labels.is_cuda:
            torch.cuda.manual_seed(seed)


class Batch(NamedTuple):
    """The tensors of one step. Those that the run does not need have no columns."""

    inputs: Tensor
    labels: Tensor
    is_exemplar: Tensor
    components: Tensor
    """The last E-step's choice within each image's class."""
    old_features: Tensor
    """From the model as the last session left it. Under DER these are the frozen extractors' features."""
    old_summary: Tensor
    """The method's `summarise` of that model's output."""
    old_logits: Tensor
    """That model's, for the classes that it knew."""
    places: Tensor
    """Of the images among the session's, as in `Session.labels`."""


class Images(Protocol):
    """The session's images, for a method that draws batches of its own."""

    mean: Tensor
    std: Tensor
    """What inputs have been normalised by."""

    def batch(self, places: Tensor, *, augmented: bool = True) -> Batch: ...

    def incoming(self, size: int) -> Iterator[Batch]:
        """One pass over the incoming images, in order and without augmentation."""

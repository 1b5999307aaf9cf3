"""What the heads share that keep sums over the images and solve, instead of training."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.errors import BadInput
from dail_core.heads.base import Grouping, Head
from dail_core.session import Session


class Lesson(NamedTuple):
    """The images that a session adds to the sums. The incoming ones are first."""

    features: Tensor
    labels: Tensor
    weights: Tensor
    """How many images each stands for."""
    incoming: int
    starts_anew: bool
    """The sums so far are to be dropped."""

    def add_by_class(self, sums: Tensor, rows: Tensor, classes: int) -> Tensor:
        """Adds a row for each image to its class's."""
        added = sums_by(self.labels, classes, rows * self.weights[:, None])
        return added if self.starts_anew else added + grown(sums, *added.shape)


class ClosedFormHead(Head):
    is_closed_form = True

    seen: Tensor
    """For each class, how many images the sums stand for."""
    summed_width: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("seen", torch.empty(0, dtype=torch.float64))
        self.register_buffer("summed_width", torch.tensor(0))

    def learn(self, session: Session, lesson: Lesson) -> None:
        """Adds the lesson to the sums, and solves."""
        raise NotImplementedError

    @torch.no_grad()
    def reduce(self, session: Session, features: Tensor) -> Grouping:
        self.learn(session, self.take_lesson(session, features, can_widen=False))
        return super().reduce(session, features)

    def take_lesson(self, session: Session, features: Tensor, *, can_widen: bool) -> Lesson:
        """The incoming images alone while the sums hold, since exemplars are in them already.

        Once the network has changed, the exemplars stand in for all earlier images. If a class has none, the outdated
        sums are all that is known of it, and are kept.
        """
        labels, incoming = session.labels, int((~session.is_exemplar).sum())
        known, seen = int(self.summed_width), grown(self.seen, session.classes)
        exemplars = torch.bincount(labels[incoming:], minlength=session.classes)
        is_late = len(self.seen) < session.old_classes
        is_outdated = session.unchanged_width < known or (known < features.shape[1] and not can_widen)
        starts_anew = is_late or not known or (is_outdated and bool(exemplars[: session.old_classes].all()))
        if is_late and not session.classes_in(labels).all():
            raise BadInput(
                "method.read_out joins a run that has kept no image of some of its classes, so it cannot learn them. "
                "Give it from the first session on."
            )
        if not starts_anew:
            features, labels = features[:incoming], labels[:incoming]
        weights = (seen / exemplars.clamp(min=1)).clamp(min=1)[labels].float()
        weights[:incoming] = 1
        self.seen = (seen * (not starts_anew)).index_add(0, labels, weights.double())
        self.summed_width.fill_(features.shape[1])
        return Lesson(features, labels, weights, incoming, starts_anew)


def grown(sums: Tensor, *shape: int) -> Tensor:
    """With zeros for the classes and features that have been added."""
    return F.pad(
        sums, [it for have, want in zip(sums.shape[::-1], shape[::-1], strict=True) for it in (0, want - have)]
    )


def sums_by(groups: Tensor, count: int, rows: Tensor) -> Tensor:
    return rows.new_zeros(count, *rows.shape[1:]).index_add_(0, groups, rows)

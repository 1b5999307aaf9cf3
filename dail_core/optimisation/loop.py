"""The one optimisation loop."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from dail_core import flops
from dail_core.errors import Diverged
from dail_core.optimisation.graphs import Replayed
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.optimisation.step import Step
from dail_core.session import Batch, Session


class Loop:
    """Trains a phase's parameters in place, an epoch at a time."""

    def __init__(
        self, session: Session, phase: Phase, workers: ProcessGroup, *, scales_loss: bool = False, graphs: bool = False
    ) -> None:
        self.session, self.optimisation, self.workers = session, phase.optimisation, workers
        self.step = Step(phase, workers, scales_loss=scales_loss, is_replayed=graphs)
        self.replayed = Replayed(self.step) if graphs else None
        self.step_flops: dict[int, float] = {}
        """By the size of the batch."""

    def epoch(self, epoch: int, batches: Iterable[tuple[Batch, float]], sizes: list[int]) -> dict[str, float]:
        """Takes this worker's part of each batch with its share, and returns the epoch's losses and last rate."""
        take_step = self.replayed or self.step
        for number, (batch, share) in enumerate(batches):
            self.step.set_lr(share_of_lr := self.optimisation.share_of_lr(epoch, number, len(sizes)))
            if sizes[number] in self.step_flops:
                take_step(batch, share)
            else:
                with flops.apart() as tally, flops.watched():
                    take_step(batch, share)
                self.step_flops[sizes[number]] = tally.flops / share
            flops.add(self.step_flops[sizes[number]])

        losses = {f"loss.{name}": total / sum(sizes) for name, total in self.step.take_loss_sums().items()}
        if not math.isfinite(loss := sum(losses.values())):
            raise Diverged(
                f"The loss is {loss} in epoch {epoch + 1} of session {self.session.number}, which is not finite. "
                "Lower train.lr or the loss weights, or set train.clip_norm."
            )
        return {"loss": loss, "lr": share_of_lr * self.optimisation.lr} | losses


def train_on_features(session: Session, features: Tensor, phase: Phase) -> None:
    """Trains a head alone once the network is fixed. The `inputs` of each batch are features."""
    places = torch.arange(len(features), device=features.device) if phase.places is None else phase.places
    nothing = features.new_empty(len(features), 0)
    loop = Loop(session, phase, ProcessGroup(1))

    def batch_of(rows: Tensor) -> tuple[Batch, float]:
        unused = nothing[: len(rows)]
        return Batch(
            features[rows], session.labels[rows], session.is_exemplar[rows], unused, unused, unused, unused, rows
        ), 1.0

    with flops.watched(False):
        for epoch in range(phase.optimisation.epochs):
            order = places[torch.randperm(len(places)).to(places.device)].split(phase.optimisation.batch_size)
            loop.epoch(epoch, map(batch_of, order), [*map(len, order)])

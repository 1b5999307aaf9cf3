"""The one optimisation loop: an E-step at the start of each epoch, then its M-steps."""

import math
import time

from dail_core.errors import Diverged
from dail_core.heads.base import Features
from dail_core.methods.base import Method
from dail_core.models.model import Model
from dail_core.progress import Advance
from dail_core.store.stages import Row
from dail_core.training.batches import Batches
from dail_core.training.checkpoints import Checkpoints
from dail_core.training.graphs import Replayed
from dail_core.training.schedule import learning_rate, passes
from dail_core.training.step import Step


def optimise(
    model: Model, method: Method, batches: Batches, features: Features, checkpoints: Checkpoints, advance: Advance
) -> list[Row]:
    """Trains the model in place, and returns a row for each epoch."""
    session, workers, images = batches.session, batches.workers, len(batches.inputs)
    train = session.settings.train
    step = Step(model, method, train, workers)
    can_replay = session.labels.is_cuda and method.replayable and workers.size == 1
    take_step = Replayed(step) if train.cuda_graphs and can_replay else step

    rows = checkpoints.restore(step.state())
    for epoch in range(len(rows), passes(train)):
        started = time.perf_counter()
        components = model.head.start_epoch(session, epoch, features)
        workers.follow_first([components])
        for number, (batch, share) in enumerate(batches.epoch(epoch, components)):
            step.lr.fill_(rate := learning_rate(train, epoch, number, len(batches.sizes)))
            take_step(batch, share)
        workers.add_up(model.head.step_counts())
        workers.follow_first(model.buffers())

        losses = {f"loss.{name}": total / images for name, total in step.take_loss_sums().items()}
        if not math.isfinite(loss := sum(losses.values())):
            raise Diverged(
                f"The loss is {loss} in epoch {epoch + 1} of session {session.number}, which is not finite. "
                "Lower train.lr or the loss weights, or set train.clip_norm."
            )
        seconds = time.perf_counter() - started
        rows.append({"epoch": epoch + 1, "loss": loss, "lr": rate, "seconds": seconds} | losses | model.head.readings())
        advance(images)
        if workers.rank == 0 and checkpoints.is_due:
            checkpoints.save(step.state(), rows)
    return rows

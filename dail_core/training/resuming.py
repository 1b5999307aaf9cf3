"""Training a fit's phases from where its last checkpoint stood."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from dail_core import flops
from dail_core.progress import Advance
from dail_core.store.outages import working_clock
from dail_core.store.stages import Row
from dail_core.training.checkpoints import Checkpoints
from dail_core.training.fit import Fit
from dail_core.training.session_data import CARRIED, PER_IMAGE
from dail_core.training.weights import prefixed, under


@dataclass
class Trained:
    rows: list[Row] = field(default_factory=list)
    images: int = 0
    """In this process."""
    earlier_seconds: float = 0.0
    """Before the checkpoint."""
    busy_seconds: float | None = None
    """For which replayed steps kept a GPU busy."""


def train(fit: Fit, checkpoints: Checkpoints, advance: Advance) -> Trained:
    """A checkpoint also holds the end of each earlier phase, since the method's code between phases runs again."""
    saved, facts = checkpoints.newest()
    trained, started = Trained(facts.get("rows", []), earlier_seconds=facts.get("seconds", 0.0)), working_clock()
    ends: dict[str, Tensor] = {}
    earlier_epochs = 0
    for number, phase in enumerate(fit.phases()):
        loop, epochs, prefix = fit.loop(phase), phase.optimisation.epochs, f"{number}."
        if own := under(prefix, saved):
            _restore(fit, own)
        if facts.get("phase") == number:
            loop.step.restore(under("optimiser.", saved))
            loop.step_flops = dict(facts["step_flops"])
            flops.add(facts["flops"] - flops.so_far())
        for epoch in range(len(trained.rows) - earlier_epochs, epochs):
            row, images = fit.epoch(loop, epoch, earlier_epochs)
            trained.rows.append(row)
            trained.images += images
            advance(images)
            if fit.workers.rank == 0 and checkpoints.is_due:
                now = {"phase": number, "rows": trained.rows, "step_flops": [*loop.step_flops.items()]}
                now |= {"flops": flops.so_far(), "seconds": trained.earlier_seconds + working_clock() - started}
                checkpoints.save(
                    ends | prefixed(prefix, fit.tensors()) | prefixed("optimiser.", loop.step.state()), now
                )
        if loop.replayed:
            trained.busy_seconds = (trained.busy_seconds or 0) + loop.replayed.busy_seconds()
        ends |= {prefix + name: tensor.detach().clone() for name, tensor in fit.tensors().items()}
        earlier_epochs += epochs
    return trained


@torch.no_grad()
def _restore(fit: Fit, saved: dict[str, Tensor]) -> None:
    present = fit.tensors()
    for name, tensor in saved.items():
        if name in present and present[name].shape == tensor.shape:
            present[name].copy_(tensor)
        elif name.startswith((CARRIED, PER_IMAGE)):
            kept = fit.method.carried if name.startswith(CARRIED) else fit.method.per_image
            kept[name.partition(".")[2]] = tensor.to(fit.data.device)
        else:
            raise ValueError(f"{name} appeared or changed its shape in training. Keep it in self.carried.")

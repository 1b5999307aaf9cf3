"""What methods share that pass over the incoming images alone, and draw from a reservoir at every step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from dail_core.memory.reservoir import Reservoir, reservoir_exemplars
from dail_core.methods.base import Method
from dail_core.methods.memoryless import MEMORY_RULE
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase
from dail_core.session import Batch
from dail_core.settings.section import FIT


class Drawing(Method):
    replayable = True
    shares_batches = False
    passes_over_memory = False
    borrowed_settings = {"memory.size": FIT}
    ignored_settings = (*MEMORY_RULE, "memory.shift")

    size: int
    replay_batch: Annotated[Annotated[int, Field(ge=2)] | None, FIT] = None
    """The images in each draw from the reservoir. Unset: train.batch_size."""

    def phases(self, model: Model) -> Iterator[Phase]:
        self.reservoir = Reservoir(self.session, self.carried, self.size)
        yield replace(self.main_phase(model), places=(~self.session.is_exemplar).nonzero()[:, 0])

    def draw(self, batch: Batch, draws: int = 1) -> tuple[Tensor, Batch]:
        """Slots, and their images augmented afresh. While the reservoir is empty, the batch's own stand in."""
        slots = self.reservoir.draw(self.replay_batch or self.session.settings.train.batch_size, draws)
        places = self.reservoir.places[slots]
        if self.reservoir.began_empty:
            own = batch.places[torch.arange(len(slots), device=slots.device) % len(batch.places)]
            places = torch.where(self.reservoir.filled > 0, places, own)
        return slots, self.images.batch(places)

    def choose_exemplars(self) -> Tensor:
        return reservoir_exemplars(self.carried)


def joined(first: Tensor, second: Tensor) -> Tensor:
    """As one batch. Grey images go on sharing their one channel."""
    if first.dim() == 4 and first.stride(1) == second.stride(1) == 0:
        return torch.cat([first[:, :1], second[:, :1]]).expand(-1, first.shape[1], -1, -1)
    return torch.cat([first, second])

"""DER++ (Buzzega et al., 2020): replay of a reservoir's labels, and of the logits that its images once had."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.memory.reservoir import Reservoir, reservoir_exemplars
from dail_core.methods.base import Method
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase
from dail_core.session import Batch
from dail_core.settings.section import FIT


class DarkReplay(Method):
    title = "DER++"
    replayable = True
    shares_batches = False
    refuses_mixture = "replays logits, whose scale the mixture's expansion changes in every session"
    borrowed_settings = {"memory.size": FIT}
    ignored_settings = ("memory.balance", "memory.selection", "memory.per_class", "memory.shift")

    size: int
    logit_weight: Annotated[float, Field(ge=0), FIT] = 0.3
    """α, the weight of the squared distance to the stored logits."""
    replay_weight: Annotated[float, Field(ge=0), FIT] = 0.5
    """β, the weight of the cross-entropy on a second draw. 0 is plain Dark Experience Replay."""
    replay_batch: Annotated[Annotated[int, Field(ge=2)] | None, FIT] = None
    """The images in each draw from the reservoir. Unset: train.batch_size."""

    def phases(self, model: Model) -> Iterator[Phase]:
        self.reservoir = Reservoir(self.session, self.carried, self.size)
        nothing = self.images.mean.new_zeros(0, 0)
        outputs = model.head.logits(nothing.new_zeros(1, model.width)).shape[1]
        for name in ("logits", "known"):  # a row lacks the classes that came after it
            old = self.carried.get(name, nothing)
            self.carried[name] = F.pad(old, (0, outputs - old.shape[1], 0, self.size + 1 - len(old)))
        yield replace(self.main_phase(model), places=(~self.session.is_exemplar).nonzero()[:, 0])

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if not self.size:
            return {}
        reservoir, stored, known = self.reservoir, self.carried["logits"], self.carried["known"]
        slots, others = (reservoir.draw(self.replay_batch or self.session.settings.train.batch_size) for _ in range(2))
        first, second = self.images.batch(reservoir.places[slots]), self.images.batch(reservoir.places[others])
        distance = ((model.logits(first) - stored[slots]).square() * known[slots]).sum() / known[slots].sum().clamp(
            min=1
        )
        replay = F.cross_entropy(model.logits(second), second.labels) * (reservoir.filled > 0)
        taken = reservoir.offer(batch.places)
        stored[taken] = model.head.logits(output.features).detach()
        known.index_fill_(0, taken, 1)
        return {"logits": self.logit_weight * distance, "replay": self.replay_weight * replay}

    def choose_exemplars(self) -> Tensor:
        return reservoir_exemplars(self.carried)

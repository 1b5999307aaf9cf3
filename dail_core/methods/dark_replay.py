"""DER++ (Buzzega et al., 2020): replay of a reservoir's labels, and of the logits that its images once had."""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.base import Features
from dail_core.methods.drawing import Drawing
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import FIT


class DarkReplay(Drawing):
    title = "DER++"
    refuses_mixture = "replays logits, whose scale the mixture's expansion changes in every session"

    logit_weight: Annotated[float, Field(ge=0), FIT] = 0.3
    """α, the weight of the squared distance to the stored logits."""
    replay_weight: Annotated[float, Field(ge=0), FIT] = 0.5
    """β, the weight of the cross-entropy on a second draw. 0 is plain Dark Experience Replay."""

    def start(self, model: Model, features: Features) -> None:
        nothing = self.images.mean.new_zeros(0, 0)
        outputs = model.head.logits(nothing.new_zeros(1, model.width)).shape[1]
        for name in ("logits", "known"):  # a row lacks the classes that came after it
            old = self.carried.get(name, nothing)
            self.carried[name] = F.pad(old, (0, outputs - old.shape[1], 0, self.size + 1 - len(old)))

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if not self.size:
            return {}
        stored, known = self.carried["logits"], self.carried["known"]
        slots, drawn = self.draw(batch)
        squares = (model.logits(drawn) - stored[slots]).square() * known[slots]
        losses = {"logits": self.logit_weight * squares.sum() / known[slots].sum().clamp(min=1)}
        if self.replay_weight:
            _, drawn = self.draw(batch)
            replay = F.cross_entropy(model.logits(drawn), drawn.labels)
            losses["replay"] = self.replay_weight * replay * (self.reservoir.filled > 0)
        taken = self.reservoir.offer(batch.places)
        stored[taken] = model.head.logits(output.features).detach()
        known.index_fill_(0, taken, 1)
        return losses

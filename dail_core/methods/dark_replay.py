"""DER++ (Buzzega et al., 2020): replay of a reservoir's labels, and of the logits that its images once had."""

from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F
from torch.nn.modules.batchnorm import _BatchNorm

from dail_core.heads.base import Features
from dail_core.methods.drawing import Drawing, joined
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase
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

    def main_phase(self, model: Model) -> Phase:
        # Only BatchNorm makes three passes differ from one over all three batches.
        in_one_pass = not any(isinstance(layer, _BatchNorm) for layer in model.modules())
        draws = 2 if self.replay_weight else 1

        def losses(batch: Batch) -> dict[str, Tensor]:
            slots, drawn = self.draw(batch, draws)
            sizes = [len(batch.labels), *[len(slots) // draws] * draws]
            inputs, old = joined(batch.inputs, drawn.inputs), joined(batch.old_features, drawn.old_features)
            outputs = [model(inputs, old)] if in_one_pass else [*map(model, inputs.split(sizes), old.split(sizes))]
            features = torch.cat([it.features for it in outputs])
            own, *replayed = model.head.logits(features).split(sizes)
            output = Output(features[: len(own)], tuple(it[: len(own)] for it in outputs[0].maps))
            terms = self.all_losses(model, output, batch)
            terms["logits"] = self.logit_weight * self._distance(replayed[0], slots[: sizes[1]])
            if self.replay_weight:
                replay = F.cross_entropy(replayed[1], drawn.labels[sizes[1] :])
                terms["replay"] = replay * (self.replay_weight * (self.reservoir.filled > 0))
            taken = self.reservoir.offer(batch.places)
            self.carried["logits"][taken] = own.detach()
            self.carried["known"].index_fill_(0, taken, 1)
            return terms

        plain = super().main_phase(model)
        return replace(plain, losses=losses) if self.size else plain

    def _distance(self, logits: Tensor, slots: Tensor) -> Tensor:
        known = self.carried["known"][slots]
        shares = known / known.sum().clamp(min=1)
        return (F.mse_loss(logits, self.carried["logits"][slots], reduction="none") * shares).sum()

"""Synaptic Intelligence, from "Continual Learning Through Synaptic Intelligence" (Zenke, Poole and Ganguli, 2017).

Unlike the paper, it credits weights by the step's whole gradient, which holds the penalty's, and drops negative credit.
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from dail.parts import LATER_FIT, Batch, Features, Method, Model, Output


class Synaptic(Method):
    """Holds each weight of the extractor in place, by how much its moves have lowered earlier sessions' losses."""

    # Session 1 has no penalty, so a sweep over the strength trains it once.
    strength: Annotated[float, Field(ge=0), LATER_FIT] = 0.1
    damping: Annotated[float, Field(gt=0)] = 0.1

    title = "SI"
    replayable = True

    def start(self, model: Model, features: Features) -> None:
        weights = _weights(model).detach()
        self.carried.setdefault("importance", torch.zeros_like(weights))
        # Carried, not attributes, so that an interrupted session goes on from its checkpoint.
        self.carried.update(anchor=weights.clone(), previous=weights.clone(), path=torch.zeros_like(weights))

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        drift = _weights(model) - self.carried["anchor"]
        return {"synaptic": self.strength * (self.carried["importance"] * drift**2).sum()}  # Eq. 4

    def after_step(self, model: Model) -> None:
        weights = _weights(model)
        gradient = torch.cat([weight.grad.flatten() for weight in model.extractor.parameters()])
        # A step that overflows float16 is skipped, and leaves gradients that are not finite.
        self.carried["path"] -= (gradient * (weights - self.carried["previous"])).nan_to_num()  # Eq. 3
        self.carried["previous"].copy_(weights)

    def after_training(self, model: Model) -> None:
        drift = _weights(model).detach() - self.carried.pop("anchor")
        self.carried["importance"] += self.carried.pop("path").clamp(min=0) / (drift**2 + self.damping)  # Eq. 5
        del self.carried["previous"]


def _weights(model: Model) -> Tensor:
    return torch.cat([weight.flatten() for weight in model.extractor.parameters()])

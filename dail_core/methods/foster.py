"""FOSTER (Wang et al., 2022): a second network boosts the old one, and the two are compressed into one."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Features
from dail_core.heads.linear import LinearHead
from dail_core.methods.distilling import LogitDistilling
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT
from dail_core.settings.train import epochs_for


class Foster(LogitDistilling):
    title = "FOSTER"
    needs_old_features = True
    later_phases = ("compression_share",)
    refuses_mixture = "weighs the logits of linear heads by class, and the mixture balances itself"
    fixed_settings = {"method.head": None}

    boosting_beta: Annotated[float, Field(ge=0, lt=1), LATER_FIT] = 0.96
    """b₁ of the class weights (1 − b) / (1 − b^images), which divide the logits while boosting."""
    compression_beta: Annotated[float, Field(ge=0, lt=1), LATER_FIT] = 0.97
    """b₂ of the class weights that multiply the teacher's probabilities while compressing."""
    compression_share: Annotated[float, Field(gt=0, le=100), LATER_FIT] = 0.765
    """The epochs of compression for each of boosting. The authors have 130 for 170."""

    def start(self, model: Model, features: Features) -> None:
        super().start(model, features)
        if old := self.session.old_classes:
            (head := LinearHead()).restart(self.session, 2 * model.width)
            head.weight.data[:old, : model.width] = model.head.get_parameter("weight").data[:old]
            self.boosted = Model(copy.deepcopy(model.extractor), head, model.width, model.dtype)
            self.auxiliary = nn.Linear(model.width, self.session.classes, bias=False)
            self.divisors, self.factors = map(self._class_weights, (self.boosting_beta, self.compression_beta))

    def phases(self, model: Model) -> Iterator[Phase]:
        main = self.main_phase(model)
        if self.session.number == 1:
            yield main
            return
        yield replace(self.main_phase(self.boosted), losses=self._boosting, parameters=[*self.parameters()])
        self.boosted.eval()
        epochs = epochs_for(self.compression_share, main.optimisation.epochs)
        plan = replace(main.optimisation, epochs=epochs, weight_decay=0)
        yield Phase(partial(self._compression, model), [*model.parameters()], plan, make_optimiser=main.make_optimiser)

    def _boosting(self, batch: Batch) -> dict[str, Tensor]:
        features = self.boosted(batch.inputs, batch.old_features).features
        logits = self.boosted.head.logits(features)
        return {
            "classification": F.cross_entropy(logits / self.divisors, batch.labels),
            "auxiliary": F.cross_entropy(self.auxiliary(features[:, self.boosted.frozen_width :]), batch.labels),
            "logits": self.distillation(logits, batch.old_logits, batch),
        }

    def _compression(self, student: Model, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            targets = (self.boosted.logits(batch) / self.temperature + self.factors.log()).softmax(dim=1)
        return {"compression": F.cross_entropy(student.logits(batch) / self.temperature, targets)}

    def _class_weights(self, beta: float) -> Tensor:
        images = torch.bincount(self.session.labels, minlength=self.session.classes).clamp(min=1)
        weights: Tensor = (1 - beta) / (1 - beta**images)
        return weights / weights.mean()

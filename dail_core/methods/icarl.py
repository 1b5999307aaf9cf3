"""iCaRL (Rebuffi et al., 2017): distillation through sigmoids, and prediction by the nearest mean of exemplars."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.exemplar_means import ExemplarMeansHead
from dail_core.methods.distilling import LogitDistilling
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import FIT, LATER_FIT, Needs

SOFTMAX = Needs('method.squashing = "softmax"', lambda run: run.declared.get("method.squashing") != "sigmoid")


class Icarl(LogitDistilling):
    title = "iCaRL"
    head_type = ExemplarMeansHead
    refuses_mixture = "predicts by the means of its exemplars, and the mixture by means of its own"

    squashing: Annotated[Literal["sigmoid", "softmax"], FIT] = "sigmoid"
    """sigmoid is the authors' binary cross-entropy. softmax is PyCIL's cross-entropy plus distillation."""
    temperature: Annotated[float, Field(gt=0), LATER_FIT, SOFTMAX] = 2.0
    """Both models' logits are divided by this for distillation."""
    distil_on: Annotated[Literal["all", "memory"] | None, LATER_FIT, SOFTMAX] = None
    """The images on which the model is held to the old one. Unset: memory if a class returns, else all."""

    def weights(self) -> tuple[float, float]:
        return 1, 1

    def head_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """An incoming image is labelled among the incoming classes. All other targets are the old model's."""
        if self.squashing == "softmax":
            return super().head_losses(model, output, batch)
        session = self.session
        logits = model.head.logits(output.features)[:, : session.classes]
        old = F.pad(batch.old_logits[:, : session.old_classes].sigmoid(), (0, session.classes - session.old_classes))
        one_hot = torch.zeros_like(logits).scatter_(1, batch.labels[:, None], 1)
        targets = torch.where(session.is_incoming & ~batch.is_exemplar[:, None], one_hot, old)
        return {"sigmoids": F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(logits)}

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        return super().losses(model, output, batch) if self.squashing == "softmax" else {}

"""LwF (Li and Hoiem, 2016): the old model's logits on the incoming images stand in for a memory."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.methods.distilling import LogitDistilling
from dail_core.methods.memoryless import MEMORY_RULE, Memoryless
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import FIT, LATER_FIT, Needs

FIXED = Needs('method.weighting = "fixed"', lambda run: run.declared.get("method.weighting") != "by_session")


class Lwf(LogitDistilling, Memoryless):
    title = "LwF"
    ignored_settings = (*MEMORY_RULE, "memory.shift", "method.distil_on")

    weighting: Annotated[Literal["fixed", "by_session"], FIT] = "fixed"
    """fixed is PyCIL's loss. by_session is van de Ven's: 1/t of the cross-entropy over all outputs, in session t."""
    distillation_weight: Annotated[Annotated[float, Field(ge=0)] | None, LATER_FIT, FIXED] = None
    """Unset: 3, or 1 in a session that brings a known class, since the old model would outvote its label."""

    def weights(self) -> tuple[float, float]:
        if self.weighting == "by_session":
            return 1 / self.session.number, (1 - 1 / self.session.number) * self.temperature**2
        brings_known = self.incoming_classes > self.session.classes - self.session.old_classes
        return 1, (1 if brings_known else 3) if self.distillation_weight is None else self.distillation_weight

    def head_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """Among the incoming classes alone, unless there is only one, which would leave nothing to learn."""
        session = self.session
        if self.weighting == "by_session" or session.settings.mixture.enabled or self.incoming_classes == 1:
            return super().head_losses(model, output, batch)
        logits = model.head.logits(output.features)[:, : session.classes]
        return {"classification": F.cross_entropy(logits.masked_fill(~session.is_incoming, -torch.inf), batch.labels)}

    def mean_drift(self, drifts: Tensor, batch: Batch) -> Tensor:
        return drifts.mean()

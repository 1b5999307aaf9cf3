"""EWC (Kirkpatrick et al., 2017; Schwarz et al., 2018): weights stay where earlier sessions needed them."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.methods.memoryless import Memoryless
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.models.sensitivity import squared_gradients
from dail_core.session import Batch
from dail_core.settings.section import FIT, LATER_FIT

IMAGES_AT_ONCE = 512


class Ewc(Memoryless):
    title = "EWC"
    replayable = True
    refuses_mixture = "holds weights in place, and the mixture replaces its own in every session"

    form: Annotated[Literal["online", "original"], FIT] = "online"
    """online is Mammoth's: one θ*, and F of the true label. original has a penalty for each session, and exact F."""
    strength: Annotated[float, Field(ge=0), LATER_FIT] = 90.0
    """λ, the weight of Σ F (θ − θ*)², with no factor ½."""
    fisher_decay: Annotated[float, Field(ge=0, le=1), LATER_FIT] = 1.0
    """γ: the earlier sessions' Fisher information is multiplied by this before the new one is added."""

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if not self.carried:
            return {}
        penalties = []
        for name, weight in model.named_parameters():
            fisher, anchor = self.carried[f"fisher.{name}"], self.carried[f"anchor.{name}"]
            # The head's new rows are free.
            old_rows = weight if weight.shape == anchor.shape else weight[: len(anchor)]
            penalties.append((fisher * (old_rows - anchor).square()).sum())
        return {"elastic": self.strength * torch.stack(penalties).sum()}

    def after_training(self, model: Model) -> None:
        for (name, weight), fisher in zip(model.named_parameters(), self._fisher(model), strict=True):
            anchor = weight.detach().clone()
            if (old := self.carried.get(f"fisher.{name}")) is not None:
                rows, old = slice(len(old)) if old.dim() else ..., self.fisher_decay * old
                fisher[rows] += old
                if self.form == "original":  # the penalties add up to one, around their anchors' weighted mean
                    anchor[rows] = anchor[rows].lerp(self.carried[f"anchor.{name}"], (old / fisher[rows]).nan_to_num())
            self.carried |= {f"fisher.{name}": fisher, f"anchor.{name}": anchor}

    def _fisher(self, model: Model) -> list[Tensor]:
        """The mean over images of p(y | x) (∇ log p(y | x))², for the true label or summed over all outputs."""
        sums = {name: torch.zeros_like(weight) for name, weight in model.named_parameters()}
        outputs = model.head.logits(self.images.mean.new_zeros(1, model.width)).shape[1]
        for batch in self.images.incoming(IMAGES_AT_ONCE):
            each = (torch.full_like(batch.labels, label) for label in range(outputs))
            for labels in each if self.form == "original" else [batch.labels]:
                squares = squared_gradients(model, batch._replace(labels=labels), _weighted_log_likelihood)
                sums = {name: total + squares[name] for name, total in sums.items()}
        return [total / (~self.session.is_exemplar).sum() for total in sums.values()]


def _weighted_log_likelihood(logits: Tensor, labels: Tensor) -> Tensor:
    log_likelihood = -F.cross_entropy(logits, labels, reduction="none")
    return log_likelihood * (log_likelihood.detach() / 2).exp()

"""BiC (Wu et al., 2019): distillation, then a scale and a shift of the incoming classes' logits."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Head
from dail_core.heads.corrected import CorrectedHead
from dail_core.methods.distilling import LogitDistilling
from dail_core.models.model import Model
from dail_core.optimisation.loop import train_on_features
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT

SHIFT_DECAY = 0.05


class Bic(LogitDistilling):
    title = "BiC"
    head_type = CorrectedHead
    refuses_mixture = "corrects a linear head, and the mixture balances itself"
    fixed_settings = {"method.head": None}

    held_out_share: Annotated[float, Field(gt=0, lt=1), LATER_FIT] = 0.1
    """Of an old class's exemplars, the share that is held out to fit the correction. Every class gives as many."""

    def phases(self, model: Model) -> Iterator[Phase]:
        session, labels = self.session, self.session.labels
        order = torch.randperm(len(labels)).to(labels.device)
        by_class = [order[labels[order] == label] for label in range(session.classes)]
        is_held = self.carried["is_held"] = torch.zeros_like(session.is_exemplar)
        # If every class is incoming, one scale and shift for all would change no prediction.
        if not session.is_incoming.all():
            count = max(1, int(self.held_out_share * int(session.is_exemplar.sum()) / session.old_classes))
            is_held[torch.cat([rows[:count] for rows in by_class])] = min(map(len, by_class)) > count
        yield replace(self.main_phase(model), places=(~is_held).nonzero()[:, 0])

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        if not len(held := self.carried["is_held"].nonzero()[:, 0]):
            return
        change, is_incoming = nn.Parameter(features.new_zeros(2, 1)), self.session.is_incoming

        def losses(batch: Batch) -> dict[str, Tensor]:
            stretch, shift = change * is_incoming
            loss = F.cross_entropy((1 + stretch) * batch.inputs + shift, batch.labels)
            return {"correction": loss + SHIFT_DECAY * change[1, 0].square()}

        fitting = Optimisation(200, 0.05, len(held), "adamw", "cosine", weight_decay=0)
        train_on_features(self.session, head.logits(features).detach(), Phase(losses, [change], fitting, held))
        corrected, (stretch, shift) = cast(CorrectedHead, head), change.detach() * is_incoming
        corrected.scale, corrected.shift = 1 + stretch, shift

"""WA (Zhao et al., 2020): distillation, then the incoming classes' weights are scaled to the others' length."""

import torch
from torch import Tensor

from dail_core.heads.base import Head
from dail_core.methods.distilling import LogitDistilling
from dail_core.session import Session


class Wa(LogitDistilling):
    title = "WA"
    refuses_mixture = "aligns the lengths of a linear head's weights, and the mixture's means have no length"

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        align_weights(head, self.session)


@torch.no_grad()
def align_weights(head: Head, session: Session) -> None:
    """One factor gives the rows of the incoming classes the mean length of the absent ones', if there are any."""
    is_incoming = session.is_incoming
    if (weights := head.class_weights()) is not None and not is_incoming.all():
        rows = weights[: session.classes]
        lengths = rows.flatten(1).norm(dim=1)
        rows[is_incoming] *= lengths[~is_incoming].mean() / lengths[is_incoming].mean()

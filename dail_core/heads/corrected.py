"""A linear classifier whose logits can be scaled and shifted class by class after training, as BiC does."""

import torch
from torch import Tensor

from dail_core.heads.linear import LinearHead
from dail_core.session import Session


class CorrectedHead(LinearHead):
    """Each session trains the raw logits, and starts with no correction."""

    title = "corrected linear"

    scale: Tensor
    shift: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.empty(0))
        self.register_buffer("shift", torch.empty(0))

    def restart(self, session: Session, width: int) -> None:
        super().restart(session, width)
        self.scale, self.shift = self.scale.new_ones(session.classes), self.shift.new_zeros(session.classes)

    def scores(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.shift, self.scale, super().scores(features))

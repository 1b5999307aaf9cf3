"""The plain linear classifier."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Head
from dail_core.session import Session


class LinearHead(Head):
    title = "linear"
    can_restart = True

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(0, 0))

    def grow(self, session: Session, width: int) -> None:
        old = self.weight.detach()
        self.restart(session, width)
        with torch.no_grad():
            self.weight[: len(old)] = F.pad(old, (0, width - old.shape[1]))

    def restart(self, session: Session, width: int) -> None:
        self.weight = nn.Parameter(nn.Linear(width, session.classes, bias=False).weight.detach().to(self.weight.device))

    def class_weights(self) -> nn.Parameter:
        return self.weight

    def scores(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight)

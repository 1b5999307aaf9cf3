"""The linear classifier of the MNIST protocols, which trains the outputs of classes that have yet to come."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.linear import LinearHead
from dail_core.session import Session


class AllOutputsHead(LinearHead):
    """It starts from Xavier-uniform weights and zero biases, and predicts only classes that it has seen."""

    title = "linear, all outputs"

    outputs: Annotated[int, Field(ge=1, le=100_000)] = 10
    """How many outputs there are from the first session on. Further classes add their own."""

    seen: Tensor
    """Has an entry for each class so far."""

    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.empty(0))
        self.register_buffer("seen", torch.empty(0))

    def grow(self, session: Session, width: int) -> None:
        old = self.bias.detach()
        super().grow(session, width)
        self.bias.data[: len(old)] = old

    def restart(self, session: Session, width: int) -> None:
        rows = max(self.outputs, session.classes, len(self.bias))
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, width)).to(self.seen.device))
        self.bias, self.seen = nn.Parameter(self.seen.new_zeros(rows)), self.seen.new_ones(session.classes)

    def logits(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)

    def scores(self, features: Tensor) -> Tensor:
        return self.logits(features)[:, : len(self.seen)]

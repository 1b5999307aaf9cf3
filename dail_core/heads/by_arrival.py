"""A linear classifier with an output for each class and each session that brought it.

Telling a class's arrivals apart keeps its domains apart in the features, without a domain label.
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads import vmf
from dail_core.heads.base import Head
from dail_core.session import Batch, Session
from dail_core.settings.section import FIT

START_SPREAD = 0.15
# Logits are multiplied by this at a width of 384, and fall as the width to the power of 3/4.
LOGIT_SCALE = 0.0625


class ByArrivalHead(Head):
    """Given more features than it was trained on, it reads the last: those of the newest network."""

    title = "by arrival"

    label_smoothing: Annotated[float, Field(ge=0, lt=1), FIT] = 0.1
    """The share of each target that is spread over all outputs."""

    classes: Tensor
    arrivals: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(0, 0))
        self.register_buffer("classes", torch.empty(0, dtype=torch.int64))
        self.register_buffer("arrivals", torch.empty(0, dtype=torch.int64))
        self.class_count = 0
        self.register_load_state_dict_post_hook(lambda head, _: head._count_classes())  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def grow(self, session: Session, width: int) -> None:
        incoming = session.is_incoming.nonzero()[:, 0]
        old = F.pad(self.weight, (0, width - self.weight.shape[1]))
        self.weight = nn.Parameter(torch.cat([old, START_SPREAD * torch.randn(len(incoming), width).to(old)]))
        self.classes = torch.cat([self.classes, incoming])
        self.arrivals = torch.cat([self.arrivals, torch.full_like(incoming, session.number)])
        self._count_classes()
        # Outputs are in the order of this number.
        pairs = self.arrivals * session.classes + self.classes
        self.targets = torch.searchsorted(pairs, session.arrivals * session.classes + session.labels)
        self.shares = torch.bincount(self.targets, minlength=len(pairs)) / len(self.targets)
        # With the shares in the logits, the weights need not learn that old outputs are rare.
        self.log_shares = vmf.only(self.shares > 0, self.shares.log())

    def scores(self, features: Tensor) -> Tensor:
        return vmf.class_logits(self._outputs(features), self.classes, self.class_count)

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        log_odds = (self._outputs(features) + self.log_shares).log_softmax(dim=1)
        own, spread = F.nll_loss(log_odds, self.targets[batch.places]), -(log_odds @ self.shares).mean()
        return {"classification": torch.lerp(own, spread, self.label_smoothing)}

    def _outputs(self, features: Tensor) -> Tensor:
        width = self.weight.shape[1]
        scale: float = LOGIT_SCALE * (384 / width) ** 0.75
        return F.linear(features[:, -width:], self.weight) * scale

    def _count_classes(self) -> None:
        self.class_count = len(self.classes.unique())

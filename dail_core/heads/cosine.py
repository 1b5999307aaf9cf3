"""UCIR's classifier: a learned scale times the cosine to each class's weight."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Features, Head
from dail_core.heads.vmf import cosines
from dail_core.session import Session


class CosineHead(Head):
    """Weights are (classes, proxies, width). Those of classes that a session does not bring stay as they are."""

    title = "cosine"
    compares_directions = True
    proxies = 1

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(0, self.proxies, 0))
        self.signed_scale = nn.Parameter(torch.ones(()))
        self._held: tuple[Tensor, Tensor] | None = None

    @property
    def scale(self) -> Tensor:
        return self.signed_scale.abs()

    @torch.no_grad()
    def grow(self, session: Session, width: int) -> None:
        old = F.pad(self.weight, (0, width - self.weight.shape[2]))
        new = torch.empty(session.classes - len(old), self.proxies, width).uniform_(-(width**-0.5), width**-0.5)
        self.weight = nn.Parameter(torch.cat([old, new.to(old)]))
        self._held = ~session.is_incoming[:, None, None], self.weight.clone()

    @torch.no_grad()
    def begin_new_classes(self, session: Session, features: Features) -> None:
        """Points each new class's weights at its images, at the mean length of the old weights."""
        length, units = self.weight[: session.old_classes].norm(dim=2).mean(), F.normalize(features(), dim=1)
        for label in range(session.old_classes, session.classes):
            centres = self._centres(units[session.labels == label])
            self.weight[label] = length * F.normalize(centres, dim=1)

    def scores(self, features: Tensor) -> Tensor:
        return self._cosines(features).squeeze(2)

    def logits(self, features: Tensor) -> Tensor:
        return self.scale * self.scores(features)

    def class_weights(self) -> nn.Parameter:
        return self.weight

    @torch.no_grad()
    def end_fit(self) -> None:
        self.weight.copy_(self._weight_in_use())
        self._held = None

    def _centres(self, units: Tensor) -> Tensor:
        return units.mean(dim=0, keepdim=True)

    def _cosines(self, features: Tensor) -> Tensor:
        unit_weights = F.normalize(self._weight_in_use(), dim=2).flatten(0, 1)
        return cosines(features, unit_weights).view(-1, *self.weight.shape[:2])

    def _weight_in_use(self) -> Tensor:
        # Zeroing the gradient would not do: weight decay would still shrink the held rows.
        return torch.where(*self._held, self.weight) if self._held else self.weight

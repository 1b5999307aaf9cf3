"""iCaRL's head: a linear classifier trains the network, and the nearest mean of exemplars predicts."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.linear import LinearHead
from dail_core.session import Session


class ExemplarMeansHead(LinearHead):
    """A class has a mean for each session that its exemplars came in. If one has no exemplar, the logits predict."""

    title = "exemplar means"

    means: Tensor
    owners: Tensor
    """Each mean's class."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.empty(0, 0))
        self.register_buffer("owners", torch.empty(0, dtype=torch.int64))

    def grow(self, session: Session, width: int) -> None:
        super().grow(session, width)
        self.means, self.owners = self.means[:0], self.owners[:0]

    def logits(self, features: Tensor) -> Tensor:
        return super().scores(features)

    def scores(self, features: Tensor) -> Tensor:
        if not len(self.means):
            return self.logits(features)
        cosines = F.normalize(features, dim=1) @ self.means.T
        lowest = cosines.new_full((features.shape[0], len(self.weight)), -torch.inf)
        return lowest.scatter_reduce(1, self.owners.expand_as(cosines), cosines, "amax")

    def balance(self, session: Session, features: Tensor, kept: Tensor) -> None:
        if session.classes_in(session.labels[kept]).all():
            pairs, groups = torch.stack([session.labels, session.arrivals])[:, kept].unique(dim=1, return_inverse=True)
            sums = F.one_hot(groups).T.to(features) @ F.normalize(features[kept], dim=1)
            self.means, self.owners = F.normalize(sums, dim=1), pairs[0]

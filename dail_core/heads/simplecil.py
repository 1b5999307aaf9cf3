"""SimpleCIL (Zhou et al., 2024): the cosine to each class's mean."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads import vmf
from dail_core.heads.closed_form import ClosedFormHead, Lesson
from dail_core.session import Session


class SimplecilHead(ClosedFormHead):
    title = "SimpleCIL"

    sums: Tensor
    """Of each class's features as they are, over all its domains."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sums", torch.empty(0, 0))

    def learn(self, session: Session, lesson: Lesson) -> None:
        self.sums = lesson.add_by_class(self.sums, lesson.features, session.classes)

    def scores(self, features: Tensor) -> Tensor:
        return vmf.cosines(features, F.normalize(self.sums, dim=1))

    def parameter_count(self) -> int:
        return self.sums.numel()

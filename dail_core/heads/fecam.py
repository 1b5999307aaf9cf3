"""FeCAM (Goswami et al., 2023): the nearest class mean, under a correlation matrix for each class."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.errors import BadInput
from dail_core.heads import symmetric
from dail_core.heads.closed_form import ClosedFormHead, Lesson, grown
from dail_core.session import Session
from dail_core.settings.section import CONSOLIDATE

VALUES_AT_ONCE = 2**12
"""For each image."""


class FecamHead(ClosedFormHead):
    """The defaults are the authors' for pretrained networks. A class pools its domains, and is shrunk only to solve."""

    title = "FeCAM"

    diagonal_shrinkage: Annotated[float, Field(ge=1e-3), CONSOLIDATE] = 1.0
    """γ₁: times the mean of a covariance's diagonal is added to the diagonal."""
    off_diagonal_shrinkage: Annotated[float, Field(ge=0), CONSOLIDATE] = 0.0
    """γ₂: times the mean of its other entries that are not zero is added to all the other entries."""
    tukey: Annotated[bool, CONSOLIDATE] = False
    """The authors' form for a ResNet of their own, with γ₂ = 1: take the features' square roots, and shrink twice."""

    sums: Tensor
    """Of the vectors whose covariance is taken."""
    scatters: Tensor
    """Theirs around each class's mean, packed."""
    raw_sums: Tensor
    """Only under `tukey`, which takes the root of the mean."""
    centres: Tensor
    whiteners: Tensor
    """The inverses of the correlation matrices' Cholesky factors."""
    solved_under: Tensor
    """γ₁ and γ₂, which a continued run may change."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("sums", "scatters", "raw_sums", "centres"):
            self.register_buffer(name, torch.empty(0, 0))
        self.register_buffer("whiteners", torch.empty(0, 0, 0))
        self.register_buffer("solved_under", torch.empty(0, dtype=torch.float64))

    def scores(self, features: Tensor) -> Tensor:
        units = F.normalize(features.clamp(min=0).sqrt() if len(self.raw_sums) else features, dim=1)
        step, distances = max(1, VALUES_AT_ONCE // units.shape[1]), []
        for whiteners, centres in zip(self.whiteners.split(step), self.centres.split(step), strict=True):
            white = F.linear(units, whiteners.flatten(0, 1), -(whiteners @ centres[..., None]).flatten())
            distances.append(torch.linalg.vector_norm(white.unflatten(1, centres.shape), dim=2))
        return -torch.cat(distances, dim=1).square()

    def parameter_count(self) -> int:
        return self.centres.numel() + self.scatters.numel()

    def learn(self, session: Session, lesson: Lesson) -> None:
        classes, width = session.classes, lesson.features.shape[1]
        if self.tukey and bool((lesson.features < 0).any()):
            raise BadInput("method.tukey = true takes square roots, but this network has negative features. Unset it.")
        if not lesson.starts_anew and self.tukey != bool(len(self.raw_sums)):
            raise BadInput("method.tukey differs from what the run's sums were made under. Leave it as it was.")
        vectors = lesson.features.sqrt() if self.tukey else F.normalize(lesson.features, dim=1)
        earlier = grown(self.sums, classes, width)
        self.sums = lesson.add_by_class(self.sums, vectors, classes)
        self.centres = means = self.sums / self.seen[:, None].float()
        if self.tukey:
            self.raw_sums = lesson.add_by_class(self.raw_sums, lesson.features, classes)
            self.centres = F.normalize(self.raw_sums.sqrt(), dim=1)
        self.scatters = grown(
            self.scatters[:0] if lesson.starts_anew else self.scatters, classes, width * (width + 1) // 2
        )

        shrinkages = [self.diagonal_shrinkage, self.off_diagonal_shrinkage]
        is_current = self.whiteners.shape[1] == width and self.solved_under.tolist() == shrinkages
        self.whiteners = grown(self.whiteners, classes, width, width)
        self.solved_under = self.solved_under.new_tensor(shrinkages)
        by_class = lesson.labels.argsort(stable=True).split(torch.bincount(lesson.labels, minlength=classes).tolist())
        for label, rows in enumerate(by_class):
            if not len(rows) and is_current:
                continue
            weights, count = lesson.weights[rows], self.seen[label]
            # The earlier images count as so many at their own mean.
            before = (count - weights.double().sum()).round().float()
            spread = torch.cat([vectors[rows], earlier[label, None] / before.clamp(min=1)]) - means[label]
            spread *= torch.cat([weights, before[None]]).sqrt()[:, None]
            scatter = symmetric.add_outer_products(symmetric.unpacked(self.scatters[label], width), spread)
            self.scatters[label] = symmetric.packed(scatter)
            self.whiteners[label] = self._whitener(symmetric.whole(scatter))

    def _whitener(self, covariance: Tensor) -> Tensor:
        """Its scale does not matter. A class of one image gets the identity."""
        eye = torch.eye(len(covariance), device=covariance.device)
        for _ in range(1 + self.tukey):
            others = covariance * (1 - eye)
            covariance = (
                covariance
                + self.diagonal_shrinkage * symmetric.mean_diagonal(covariance) * eye
                + self.off_diagonal_shrinkage * others.sum() / others.count_nonzero().clamp(min=1) * (1 - eye)
            )
        root = symmetric.factor(covariance, 0)
        return torch.linalg.solve_triangular(root, covariance.diagonal().sqrt().diag(), upper=False)  # type: ignore[no-any-return]

"""RanPAC (McDonnell et al., 2023): ridge regression from many random features to one-hot labels."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.heads import symmetric
from dail_core.heads.closed_form import ClosedFormHead, Lesson
from dail_core.session import Session
from dail_core.settings.section import CONSOLIDATE

RIDGES = tuple(10.0**power for power in range(-8, 9))
FITTED_SHARE = 0.8
LEAST_RIDGES = (1e-4, 1e-3, 1e-2, 1e-1)
"""Times the mean of the diagonal. Rounding decides below the first, and below the next if features are much alike."""
IMAGES_AT_ONCE = 2048


class RanpacHead(ClosedFormHead):
    title = "RanPAC"

    projection: Annotated[int, Field(ge=0, le=30_000), CONSOLIDATE] = 10_000
    """M: how many random features. 0 is ridge regression on the network's own."""
    ridge: Annotated[Annotated[float, Field(gt=0)] | None, CONSOLIDATE] = None
    """λ. Unset: the power of ten that does best on a fifth of the session's images, when fitted on the others."""

    directions: Tensor
    """W, with a row for each of the network's features."""
    products: Tensor
    """G, packed."""
    sums: Tensor
    """Qᵀ."""
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("products", torch.empty(0))
        for name in ("directions", "sums", "weights"):
            self.register_buffer(name, torch.empty(0, 0))

    def projected(self, features: Tensor) -> Tensor:
        return (features @ self.directions).relu_() if self.directions.shape[1] else features

    def scores(self, features: Tensor) -> Tensor:
        return F.linear(self.projected(features), self.weights)

    def parameter_count(self) -> int:
        return self.directions.numel() + self.weights.numel()

    def learn(self, session: Session, lesson: Lesson) -> None:
        self._draw_directions(session, lesson)
        hidden = self.projected(lesson.features)
        self.sums = lesson.add_by_class(self.sums, hidden, session.classes)
        products = symmetric.unpacked(self.products[:0] if lesson.starts_anew else self.products, hidden.shape[1])
        for rows, weights in zip(hidden.split(IMAGES_AT_ONCE), lesson.weights.split(IMAGES_AT_ONCE), strict=True):
            symmetric.add_outer_products(products, rows * weights.sqrt()[:, None])
        self.products = symmetric.packed(products)

        incoming = slice(lesson.incoming)
        ridge = self.ridge or best_ridge(hidden[incoming], F.one_hot(lesson.labels[incoming]))
        for least in LEAST_RIDGES:
            root = symmetric.factor(products, (least * symmetric.mean_diagonal(products)).clamp(min=ridge))
            if root.diagonal().isfinite().all():
                break
        self.weights = torch.cholesky_solve(self.sums.T, root).T

    def _draw_directions(self, session: Session, lesson: Lesson) -> None:
        """Once for each of the network's features."""
        known = self.directions.new_empty(0, self.projection) if lesson.starts_anew else self.directions
        if known.shape[1] != self.projection:
            raise BadInput(
                f"method.projection = {self.projection}, but the run's sums are over {known.shape[1]}. Unset it."
            )
        generator = torch.Generator().manual_seed(derive_seed(session.settings.seed, "projection", len(known)))
        drawn = torch.randn(max(0, lesson.features.shape[1] - len(known)), self.projection, generator=generator)
        self.directions = torch.cat([known, drawn.to(known.device)])[: lesson.features.shape[1]]


def best_ridge(hidden: Tensor, targets: Tensor) -> float:
    """One decomposition serves every λ: of the images' products if they are fewer than the features."""
    fitted, held = torch.randperm(len(hidden)).to(hidden.device).tensor_split([int(FITTED_SHARE * len(hidden))])
    rows, targets = hidden[fitted], targets.double()
    if len(fitted) < hidden.shape[1]:
        products, left, right = rows @ rows.T, hidden[held] @ rows.T, targets[fitted]
    else:
        products, left, right = rows.T @ rows, hidden[held], (rows.T @ targets[fitted].float()).double()
    values, vectors = torch.linalg.eigh(products.double())
    left, right, values = left.double() @ vectors, vectors.T @ right, values.clamp(min=0)[:, None]
    errors = [(left @ (right / (values + ridge)) - targets[held]).square().sum() for ridge in RIDGES]
    return RIDGES[int(torch.stack(errors).argmin())]

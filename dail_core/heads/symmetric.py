"""Symmetric matrices of which only the lower triangle is computed, read and stored."""

import torch
from torch import Tensor

BANDS = 8
NARROWEST_BAND = 128


def add_outer_products(lower: Tensor, rows: Tensor) -> Tensor:
    """Adds rowsᵀ rows in place, band by band, which skips nearly half of the work."""
    step = max(NARROWEST_BAND, -(-len(lower) // BANDS))
    for start in range(0, len(lower), step):
        end = start + step
        lower[start:end, :end].addmm_(rows[:, start:end].T, rows[:, :end])
    return lower


def factor(lower: Tensor, ridge: Tensor | float) -> Tensor:
    """The Cholesky factor of the matrix with `ridge` added to its diagonal. It is NaN if there is none."""
    shifted = lower.clone()
    shifted.diagonal().add_(ridge)
    root, failed_at = torch.linalg.cholesky_ex(shifted)
    root.diagonal().masked_fill_(failed_at > 0, torch.nan)
    return root  # type: ignore[no-any-return]


def mean_diagonal(lower: Tensor) -> Tensor:
    """Never quite zero, so that a ridge in this unit makes any sum of outer products invertible."""
    return lower.diagonal().mean().clamp(min=1e-8)


def whole(lower: Tensor) -> Tensor:
    return lower.tril() + lower.tril(-1).mT


def packed(lower: Tensor) -> Tensor:
    """The triangle's rows, one after another. Leading axes are kept."""
    return lower.masked_select(_triangle(lower.shape[-1], lower.device)).view(*lower.shape[:-2], -1)


def unpacked(values: Tensor, size: int) -> Tensor:
    """The triangle of a smaller matrix fills the first rows, and the others are zero."""
    values = torch.nn.functional.pad(values, (0, size * (size + 1) // 2 - values.shape[-1]))
    return values.new_zeros(*values.shape[:-1], size, size).masked_scatter_(_triangle(size, values.device), values)


def _triangle(size: int, device: torch.device) -> Tensor:
    return torch.ones(size, size, dtype=torch.bool, device=device).tril_()

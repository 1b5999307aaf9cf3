"""From the sums of mixture discriminant analysis to its weights, with shrinkage and temperature by leave-one-out."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads import symmetric

# Where the images cannot tell them apart, the first of each is taken.
SHRINKAGES = (0.3, 1.0, 0.1, 3.0, 0.03)
TEMPERATURES = (2.0, 4.0, 1.0, 8.0, 0.5, 16.0)
LEFT_OUT_IMAGES = 384

REGRESSION_RIDGE = 0.3


class Sums(NamedTuple):
    """The first three have a row for each component."""

    classes: Tensor
    counts: Tensor
    means: Tensor
    scatter: Tensor
    """The lower triangle of the sum of (x − μ)(x − μ)ᵀ, where μ is the mean of x's component."""

    @property
    def centre(self) -> Tensor:
        return self.counts @ self.means / self.counts.sum()


class Solution(NamedTuple):
    weights: Tensor
    biases: Tensor
    shrinkage: Tensor
    temperature: Tensor


def widened(sums: Sums, features: Tensor, weights: Tensor) -> Sums:
    """Carries the sums into columns that earlier images never had, by one regression on the columns that they had.

    It is blind to components. The exemplars' own means would mislead, since the new network has trained on them.
    """
    known, total = sums.means.shape[1], weights.sum()
    centre = weights @ features / total
    rows = (features - centre).mul_(weights.sqrt()[:, None])
    products = symmetric.add_outer_products(rows.new_zeros(len(centre), len(centre)), rows)
    old = products[:known, :known]
    root = symmetric.factor(old, REGRESSION_RIDGE * symmetric.mean_diagonal(old))
    slope = torch.cholesky_solve(products[known:, :known].T, root)
    residuals = rows[:, known:] - rows[:, :known] @ slope

    added = len(centre) - known
    scatter, across = F.pad(sums.scatter, (0, added, 0, added)), slope.T @ symmetric.whole(sums.scatter)
    scatter[known:, :known] = across
    scatter[known:, known:] = across @ slope + residuals.T @ residuals * (sums.counts.sum() / total)
    means = torch.cat([sums.means, centre[known:] + (sums.means - centre[:known]) @ slope], dim=1)
    return sums._replace(means=means, scatter=scatter)


def solve(
    sums: Sums, features: Tensor, components: Tensor, shrinkages: Sequence[float], temperatures: Sequence[float]
) -> Solution:
    """Takes the pair under which a sample of these images, each left out of the sums in turn, is likeliest labelled."""
    centre, total, unit = sums.centre, sums.counts.sum(), symmetric.mean_diagonal(sums.scatter)
    is_fixed = len(shrinkages) == len(temperatures) == 1
    sample = torch.randperm(len(features))[: 0 if is_fixed else LEFT_OUT_IMAGES].to(features.device)
    own, means = components[sample], sums.means - centre
    columns = torch.cat([means, features[sample] - sums.means[own]]).T
    offered = [features.new_tensor(it) for it in (shrinkages, temperatures)]

    losses, directions = [], []
    for shrinkage in shrinkages:
        root = symmetric.factor(sums.scatter, shrinkage * unit)
        white = torch.linalg.solve_triangular(root, columns, upper=False)
        white_means, white_residuals = white.tensor_split([len(means)], dim=1)
        directions.append(torch.linalg.solve_triangular(root.T, white_means, upper=True).T)
        distances = total * left_out_distances(white_means.T, white_residuals.T, own, sums.counts)
        losses.append(_losses(sums, own, distances, offered[1]))
    best = torch.stack(losses).nan_to_num(torch.inf).argmin()[None]
    row, temperature = best // len(temperatures), offered[1][best % len(temperatures)][0]
    weights = torch.stack(directions)[row][0] * (total / temperature)
    biases = (sums.counts / total).log() - (weights * (means / 2 + centre)).sum(dim=1)
    return Solution(weights, biases, offered[0][row][0], temperature)


def left_out_distances(means: Tensor, residuals: Tensor, own: Tensor, counts: Tensor) -> Tensor:
    """Each image's squared distance to each mean, had it been in neither its component's mean nor the scatter.

    Means and residuals are whitened by the scatter of all images. The Sherman-Morrison formula takes one out.
    """
    stretch = (counts / (counts - 1).clamp(min=1))[own, None]
    leverage, lengths = residuals.square().sum(dim=1, keepdim=True), means.square().sum(dim=1)
    along = residuals @ means.T
    along = leverage + along.gather(1, own[:, None]) - along
    squares = 2 * along - leverage + lengths + lengths[own, None] - 2 * (means[own] @ means.T)
    along.scatter_(1, own[:, None], stretch * leverage)
    squares.scatter_(1, own[:, None], stretch.square() * leverage)
    return squares + stretch * along.square() / (1 - stretch * leverage).clamp(min=1e-6)


def _losses(sums: Sums, own: Tensor, distances: Tensor, temperatures: Tensor) -> Tensor:
    """The cross-entropy at each temperature. An image that is alone in its component cannot be left out."""
    joint = torch.addcmul(sums.counts.log(), distances, -0.5 / temperatures[:, None, None])
    is_right = sums.classes[own, None] == sums.classes
    # The floor keeps a few wrongly labelled images from deciding.
    chances = (joint.softmax(dim=2) * is_right).sum(dim=2) + 1e-4
    return -(chances.log() * (sums.counts[own] > 1)).sum(dim=1)

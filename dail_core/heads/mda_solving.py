"""From the sums of mixture discriminant analysis to its weights, with shrinkage and temperature by leave-one-out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads import symmetric
from dail_core.heads.closed_form import sums_by

# Where the images cannot tell them apart, the first of each is taken.
SHRINKAGES = (0.3, 1.0, 0.1, 3.0)
TEMPERATURES = (2.0, 4.0, 1.0, 8.0)
LEFT_OUT_IMAGES = 384

PROBES = 32
MOST_NOISE = 0.5
"""The share of a mean's squared length that may be put down to noise."""

REGRESSION_RIDGE = 0.3


class Sums(NamedTuple):
    """The first three have a row for each component."""

    classes: Tensor
    counts: Tensor
    means: Tensor
    scatter: Tensor
    """The lower triangle of the sum of (x − μ)(x − μ)ᵀ, where μ is the mean of x's component."""
    class_count: int
    steadying_images: float = 0.0
    between_share: float = 0.0
    """These two are the head's settings, which only solving reads."""

    @property
    def centre(self) -> Tensor:
        return self.counts @ self.means / self.counts.sum()

    @property
    def class_counts(self) -> Tensor:
        return sums_by(self.classes, self.class_count, self.counts)[self.classes]

    @property
    def trust(self) -> Tensor:
        return self.counts / (self.counts + self.steadying_images)

    def class_means(self, means: Tensor) -> Tensor:
        totals = sums_by(self.classes, self.class_count, means * self.counts[:, None])
        return totals[self.classes] / self.class_counts[:, None]

    def steadied(self, means: Tensor) -> Tensor:
        """A mean of few images is mostly noise, so each is drawn towards its class's."""
        return self.class_means(means).lerp(means, self.trust[:, None])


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


def directions(sums: Sums) -> tuple[Tensor, Tensor]:
    """What δ is measured between: the whitened directions from the mean of all images to each component's.

    A mean of few images is noisy, which would keep a domain apart from itself. So each has unit length without its
    noise, and comes with that noise's expected squared length.
    """
    width, ridge = len(sums.scatter), SHRINKAGES[0] * symmetric.mean_diagonal(sums.scatter)
    # Random signs estimate the trace of the inverse, which is far cheaper than the inverse.
    probes = (2 * torch.randint(2, (PROBES, width)) - 1).to(sums.means)
    columns = torch.cat([probes, sums.means - sums.centre]).T
    white = torch.linalg.solve_triangular(symmetric.factor(sums.scatter, ridge), columns, upper=False).T
    squares = white.square().sum(dim=1).clamp(min=1e-20)
    noise = (width - ridge * squares[:PROBES].mean()).clamp(min=0) / sums.counts.sum() / sums.counts
    noise = noise.minimum(MOST_NOISE * squares[PROBES:])
    signal = squares[PROBES:] - noise
    return white[PROBES:] * signal.rsqrt()[:, None], noise / signal


def solve(
    sums: Sums, features: Tensor, components: Tensor, shrinkages: Sequence[float], temperatures: Sequence[float]
) -> Solution:
    """Takes the pair that best predicts a sample of these images, each of which is left out of the sums in turn."""
    centre, total, unit = sums.centre, sums.counts.sum(), symmetric.mean_diagonal(sums.scatter)
    means = sums.means - centre
    between = (means - sums.class_means(means)) * (sums.between_share * sums.counts[:, None]).sqrt()
    scatter = symmetric.add_outer_products(sums.scatter.clone(), between)

    steadied, offered = sums.steadied(means), features.new_tensor(temperatures)
    roots = [symmetric.factor(scatter, shrinkage * unit) for shrinkage in shrinkages]

    row = column = 0
    if len(shrinkages) * len(temperatures) > 1:
        sample = torch.randperm(len(features))[:LEFT_OUT_IMAGES].to(features.device)
        distances = left_out_distances(sums, features[sample], components[sample], roots)
        losses = torch.stack([_losses(sums, components[sample], total * it, offered) for it in distances])
        row, column = divmod(int(losses.nan_to_num(torch.inf).argmin()), len(temperatures))
    half_solved = torch.linalg.solve_triangular(roots[row], steadied.T, upper=False)
    weights = torch.linalg.solve_triangular(roots[row].T, half_solved, upper=True).T * (total / offered[column])
    biases = (sums.counts / total).log() - (weights * (steadied / 2 + centre)).sum(dim=1)
    return Solution(weights, biases, features.new_tensor(shrinkages[row]), offered[column])


def left_out_distances(sums: Sums, features: Tensor, own: Tensor, roots: Sequence[Tensor]) -> Iterator[Tensor]:
    """Each image's squared distance to each steadied mean, had its residual been in neither the means nor the scatter.

    Each of `roots` is the factor of a scatter of all images. The Sherman-Morrison formula takes one out.
    """
    trust, others = sums.trust, (sums.counts[own, None] - 1).clamp(min=1)
    # Without the image, each mean of its class lies further from it, by so many residuals.
    of_class = (1 - trust) / (sums.class_counts - 1).clamp(min=1) * (sums.classes[own, None] == sums.classes)
    reach, stretch = (1 + of_class).scatter_add_(1, own[:, None], trust[own, None] / others), 1 + 1 / others
    means, (occupied, places) = sums.means - sums.centre, own.unique(return_inverse=True)
    rows = sums.steadied(means), means[occupied], features - sums.means[own]
    for root in roots:
        white = torch.linalg.solve_triangular(root, torch.cat(rows).T, upper=False).T
        steadied, starts, residuals = white.split_with_sizes([len(it) for it in rows])
        leverage = residuals.square().sum(dim=1, keepdim=True)
        along = (residuals * starts[places]).sum(dim=1, keepdim=True) - residuals @ steadied.T
        apart = starts.square().sum(dim=1, keepdim=True) - 2 * starts @ steadied.T + steadied.square().sum(dim=1)
        moved = torch.addcmul(along, reach, leverage)
        gained = moved.square().mul_(stretch / (1 - stretch * leverage).clamp(min=1e-6))
        yield gained.add_(apart[places]).addcmul_(reach, along.add_(moved))


def _losses(sums: Sums, own: Tensor, distances: Tensor, temperatures: Tensor) -> Tensor:
    """Brier's score at each temperature. An image that is alone in its component cannot be left out."""
    joint = torch.addcmul(sums.counts.log()[:, None], distances.T, -0.5 / temperatures[:, None, None])
    chances = joint.new_zeros(len(joint), sums.class_count, len(own)).index_add_(1, sums.classes, joint.softmax(dim=1))
    right = chances.gather(1, sums.classes[own].expand(len(joint), 1, -1))[:, 0]
    return ((chances.square().sum(dim=1) - 2 * right + 1) * (sums.counts[own] > 1)).sum(dim=1)

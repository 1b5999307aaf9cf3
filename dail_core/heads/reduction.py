"""Merging one class's components (Sec. 3.3)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage


class Merged(NamedTuple):
    means: NDArray[np.float64]
    """Of unit length."""
    groups: NDArray[np.int64]
    """For each component, the row of `means` that it became."""
    linkage: NDArray[np.float64]


def merge_components(unit_means: NDArray[np.float64], members: NDArray[np.int64], delta: float) -> Merged:
    """Average linkage on Euclidean distance, below δ. A merged mean is weighted by its parts' members."""
    if len(unit_means) == 1:
        return Merged(unit_means, np.zeros(1, dtype=np.int64), np.empty((0, 4)))
    tree = linkage(unit_means, method="average", metric="euclidean")
    groups = fcluster(tree, np.nextafter(delta, -np.inf), criterion="distance").astype(np.int64) - 1
    sums = np.zeros((groups.max() + 1, unit_means.shape[1]))
    np.add.at(sums, groups, unit_means * members[:, None])
    return Merged(sums / np.linalg.norm(sums, axis=1, keepdims=True), groups, tree)

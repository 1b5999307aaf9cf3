"""Merging each class's components (Sec. 3.3)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Reduced(NamedTuple):
    classes: Tensor
    """Of the merged components."""
    within_class: Tensor
    merged_into: Tensor
    """For each earlier component, what it became: counted within its class, and in the whole list. -1 if dropped."""
    rows: dict[str, list[dict[str, Any]]]

    def add_up(self, values: Tensor) -> Tensor:
        """From a row for each earlier component to the sum for each merged one."""
        stays = self.merged_into >= 0
        sums = values.new_zeros(len(self.classes), *values.shape[1:])
        return sums.index_add_(0, self.merged_into[stays], values[stays])


def reduce_classes(
    classes: Tensor,
    unit_means: Tensor,
    members: Tensor,
    inherited: Tensor,
    stays: Tensor,
    delta: float,
    noise: Tensor | None = None,
) -> Reduced:
    """Each tensor has a row for each component, in the order of their classes."""
    noises = np.zeros(len(classes)) if noise is None else noise.numpy(force=True)
    means, counts, is_old, is_kept = (it.numpy(force=True) for it in (unit_means, members, inherited, stays))
    within_class, merged_into = np.full((2, len(classes)), -1)
    merged_classes: list[int] = []
    rows: dict[str, list[dict[str, Any]]] = {"components": [], "merges": []}
    first = 0
    for label, size in enumerate(torch.bincount(classes).tolist()):
        own = first + np.flatnonzero(is_kept[first : first + size])
        groups, tree = merge_components(means[own], delta, noises[own])
        within_class[own], merged_into[own] = groups, len(merged_classes) + groups
        merged_classes += [label] * (groups.max() + 1)
        columns = (values.tolist() for values in (own - first, is_old[own], counts[own], groups))
        rows["components"] += (
            {"class": label, "component": slot, "inherited": old, "members": count, "merged_into": group}
            for slot, old, count, group in zip(*columns, strict=True)
        )
        rows["merges"] += (
            {"class": label, "left": int(left), "right": int(right), "distance": distance, "size": int(joined)}
            for left, right, distance, joined in tree.tolist()
        )
        first += size
    on_device = (torch.as_tensor(it).to(classes.device) for it in (merged_classes, within_class, merged_into))
    return Reduced(next(on_device), next(on_device), next(on_device), rows)


def merge_components(
    unit_means: NDArray[np.float64], delta: float, noise: NDArray[np.float64] | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Average linkage on Euclidean distance, below δ. Returns each component's group, and the linkage matrix.

    `noise` is each mean's expected squared error, which is taken out of its distances.
    """
    if len(unit_means) == 1:
        return np.zeros(1, dtype=np.int64), np.empty((0, 4))
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist

    distances = pdist(unit_means)
    if noise is not None and noise.any():
        errors = np.add.outer(noise, noise)[np.triu_indices(len(noise), 1)]
        distances = np.sqrt((distances**2 - errors).clip(0, 4))
    tree = linkage(distances, method="average")
    return fcluster(tree, np.nextafter(delta, -np.inf), criterion="distance").astype(np.int64) - 1, tree

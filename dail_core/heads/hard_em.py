"""Hard EM with round components, that is k-means, within each of many groups of images at once."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.closed_form import sums_by

ROUNDS = 3
TILE = 128


def divide(features: Tensor, groups: Tensor, most: int, images_each: int) -> Tensor:
    """Each image's part of its group, below `most`. A group gets a part for every `images_each` of its images."""
    sizes = torch.bincount(groups)
    allowed = (sizes // images_each).clamp(1, most)
    if (parts := int(allowed.max())) == 1:
        return torch.zeros_like(groups)

    # Each group's images fill tiles of their own, in a random order, so that one batched product serves all groups.
    shuffled = torch.randperm(len(groups)).to(groups.device)
    order = shuffled[groups[shuffled].argsort(stable=True)]
    tile_counts = (sizes + TILE - 1) // TILE
    owners = torch.repeat_interleave(tile_counts)
    first_cells = (tile_counts.cumsum(0) - tile_counts) * TILE
    cells, places = torch.empty_like(order), torch.arange(len(order), device=order.device)
    cells[order] = places + (first_cells - sizes.cumsum(0) + sizes)[groups[order]]
    rows = features.index_select(0, order.new_zeros(len(owners) * TILE).index_copy_(0, cells, places))
    tiles = rows.view(len(owners), TILE, -1)

    numbers = torch.arange(parts, device=groups.device)
    is_used = numbers < allowed[:, None]
    # Centres start equally far from their group's mean, or the one nearest to it would take almost every image.
    means = (sums_by(groups, len(sizes), features) / sizes[:, None])[:, None]
    centres = means + F.normalize(rows[first_cells[:, None] + numbers * is_used] - means, dim=2)
    for turn in range(ROUNDS + 1):
        offsets = (centres.square().sum(dim=2) / -2).masked_fill_(~is_used, -torch.inf)
        nearness = torch.baddbmm(offsets[owners, None], tiles, centres.index_select(0, owners).mT)
        chosen = nearness.max(dim=2).indices.flatten()[cells]
        if turn < ROUNDS:
            joined = groups * parts + chosen
            counts = torch.bincount(joined, minlength=is_used.numel()).view_as(is_used)
            centres = sums_by(joined, is_used.numel(), features).view_as(centres).div_(counts.clamp(min=1)[..., None])
            is_used = counts > 0
    return chosen

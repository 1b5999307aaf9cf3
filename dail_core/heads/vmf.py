"""The paper's equations, over all classes and components at once.

Components are one flat list, in the order of their classes. What concerns an image's own class alone is a row of
slots, padded to the largest class, with a mask of those that count.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

# Finite, so that a row with no slot at all gives zeros instead of NaN. Its exponential is exactly 0.
_NEVER = -1e9


def unit(means: Tensor) -> Tensor:
    """Cheaper than `F.normalize`, above all in its gradient."""
    return means * means.square().sum(dim=1, keepdim=True).clamp(min=1e-24).rsqrt()


def cosines(features: Tensor, unit_means: Tensor) -> Tensor:
    """μᵀv for each image and component."""
    return F.normalize(features, dim=1) @ unit_means.T


def slot_table(counts: Tensor) -> tuple[Tensor, Tensor]:
    """From each class's number of components: each slot's place in the list, and whether it holds a component."""
    slots = torch.arange(int(counts.max()) if len(counts) else 0, device=counts.device)
    alive = slots < counts[:, None]
    return ((counts.cumsum(dim=0) - counts)[:, None] + slots) * alive, alive


def only(mask: Tensor, values: Tensor) -> Tensor:
    return torch.where(mask, values, _NEVER)


def class_maxima(values: Tensor, classes: Tensor, count: int) -> Tensor:
    """From (images, components) to (images, classes)."""
    lowest = values.new_full((values.shape[0], count), -math.inf)
    return lowest.scatter_reduce(1, classes.expand_as(values), values, "amax")


def class_logits(joint: Tensor, classes: Tensor, count: int) -> Tensor:
    """Eq. 2 and 7: the log of each class's sum of prior × exp(κ μᵀv). Their softmax is P(y | x): C_d(κ) cancels."""
    top = class_maxima(joint.detach(), classes, count)
    return top + torch.zeros_like(top).index_add(1, classes, (joint - top[:, classes]).exp()).log()


def inter_class_loss(joint: Tensor, own_slots: Tensor, alive: Tensor) -> Tensor:
    """Eq. 6, first term: the cross-entropy of `class_logits`, without working out those of the other classes."""
    own = only(alive, joint.log_softmax(dim=1).gather(1, own_slots))
    # This is logsumexp, whose own exp is slow on a CPU where it underflows. Every class has its first slot.
    return (own.log_softmax(dim=1)[:, 0] - own[:, 0]).mean()


def intra_class_loss(own_logits: Tensor, alive: Tensor, components: Tensor) -> Tensor:
    """Eq. 6, second term: −log P(z = ẑ | x, y)."""
    return F.cross_entropy(only(alive, own_logits), components)


def divergence(new_logits: Tensor, old_logits: Tensor, inherited: Tensor) -> Tensor:
    """Eq. 8 for each image: KL(new ‖ old) over the components that both models have."""
    new, old = (only(inherited, logits).log_softmax(dim=1) for logits in (new_logits, old_logits))
    return (new.softmax(dim=1) * torch.where(inherited, new - old, 0)).sum(dim=1)


def cluster_regulariser(unit_means: Tensor, classes: Tensor, counts: Tensor) -> Tensor:
    """Eq. 9. For unit vectors, the sum of μᵢᵀμⱼ over i < j is (‖Σμ‖² − K) / 2. A lone component adds nothing."""
    sums = unit_means.new_zeros(len(counts), unit_means.shape[1]).index_add(0, classes, unit_means)
    pair_sums = (sums.square().sum(dim=1) - counts) / 2
    return -(pair_sums * (counts > 1) / (counts * (counts - 1)).clamp(min=1)).mean()


def lambda_share(epoch: float, warmup: int, shape: str) -> float:
    """How much of its height λ has reached after so many epochs."""
    progress = min(epoch / warmup, 1.0) if warmup else 1.0
    return (1 - math.cos(math.pi * progress)) / 2 if shape == "cosine" else progress

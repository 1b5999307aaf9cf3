"""The paper's equations, over all classes and components at once.

Classes have different numbers of components, so means are padded to (classes, slots, width), and a boolean mask of
(classes, slots) says which slots count.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

# Finite, so that a row with no slot at all gives zeros instead of NaN. Its exponential is exactly 0.
_NEVER = -1e9


def cosines(features: Tensor, means: Tensor) -> Tensor:
    """μᵀv for each image, class and slot: the cosine, if the means are of unit length."""
    return (F.normalize(features, dim=1) @ means.flatten(0, 1).T).view(-1, *means.shape[:2])


def of_class(values: Tensor, labels: Tensor) -> Tensor:
    """From (images, classes, slots), each image's own class."""
    return values.gather(1, labels[:, None, None].expand(-1, 1, values.shape[2])).squeeze(1)


def only(mask: Tensor, values: Tensor) -> Tensor:
    return torch.where(mask, values, _NEVER)


def class_logits(logits: Tensor, log_priors: Tensor) -> Tensor:
    """Eq. 2 and 7: the log of each class's sum of prior × exp(κ μᵀv). Their softmax is P(y | x): C_d(κ) cancels."""
    # This is logsumexp, whose own exp is slow on a CPU where it underflows. Every class has its first slot.
    joint = logits + log_priors
    return joint[..., 0] - joint.log_softmax(dim=2)[..., 0]


def intra_class_loss(own_logits: Tensor, alive: Tensor, components: Tensor) -> Tensor:
    """Eq. 6, second term: −log P(z = ẑ | x, y)."""
    return F.cross_entropy(only(alive, own_logits), components)


def divergence(new_logits: Tensor, old_logits: Tensor, inherited: Tensor) -> Tensor:
    """Eq. 8 for each image: KL(new ‖ old) over the components that both models have."""
    new, old = (only(inherited, logits).log_softmax(dim=1) for logits in (new_logits, old_logits))
    return (new.softmax(dim=1) * torch.where(inherited, new - old, 0)).sum(dim=1)


def cluster_regulariser(means: Tensor, to_unit: Tensor, alive: Tensor) -> Tensor:
    """Eq. 9. For unit vectors, the sum of μᵢᵀμⱼ over i < j is (‖Σμ‖² − K) / 2. A lone component adds nothing."""
    counts = alive.sum(dim=1)
    pair_sums = (((to_unit * alive)[:, None] @ means).square().sum(dim=(1, 2)) - counts) / 2
    return -(pair_sums * (counts > 1) / (counts * (counts - 1)).clamp(min=1)).mean()


def lambda_share(epoch: float, warmup: int, shape: str) -> float:
    """How much of its height λ has reached after so many epochs."""
    progress = min(epoch / warmup, 1.0) if warmup else 1.0
    return (1 - math.cos(math.pi * progress)) / 2 if shape == "cosine" else progress

"""Which images stay (Sec. 3.4): an even share for each class, and within a class for each of its groups."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.session import Session


def select_exemplars(session: Session, features: Tensor, groups: Tensor) -> Tensor:
    """The places, among the session's images, of the new memory. Each class's best exemplars come first."""
    memory, labels, groups = session.settings.memory, session.labels.cpu(), groups.cpu()
    quotas = share_out(memory.size, torch.bincount(labels, minlength=session.classes).clamp(0, memory.per_class))
    kept = []
    for rows, quota, is_incoming in zip(
        _split_by(labels, session.classes), quotas.tolist(), session.is_incoming.tolist(), strict=True
    ):
        # Larger groups go first, so that a quota that cannot cover every group leaves out the smallest.
        members = sorted((rows[group] for group in _split_by(groups[rows])), key=len, reverse=True)
        picks = []
        for group, count in zip(members, share_out(quota, torch.tensor([*map(len, members)])).tolist(), strict=True):
            if not is_incoming:  # already ranked, by the session that last brought this class
                picks.append(group[:count])
            elif memory.selection == "herding":
                picks.append(group[herd(features[group], count)])
            else:
                picks.append(group[torch.randperm(len(group))[:count]])
        kept.append(_in_turns(picks))
    return torch.cat(kept)


def share_out(budget: int, sizes: Tensor) -> Tensor:
    """Even shares of the budget. What a small holder cannot use passes on, and odd places go to the first."""
    shares = torch.zeros_like(sizes, dtype=torch.int64)
    while (left := budget - int(shares.sum())) and len(wanting := (shares < sizes).nonzero()[:, 0]):
        takers = wanting[:left]
        shares[takers] = torch.minimum(sizes[takers], shares[takers] + left // len(takers))
    return shares


def herd(features: Tensor, count: int) -> Tensor:
    """iCaRL's herding: each pick brings the mean of the picks closest to the mean of all."""
    units = F.normalize(features, dim=1)
    mean = units.mean(dim=0)
    direction, is_taken = mean.clone(), torch.zeros(len(units), dtype=torch.bool, device=units.device)
    picks = torch.empty(count, dtype=torch.int64, device=units.device)
    for turn in range(count):
        picks[turn : turn + 1] = pick = (units @ direction).masked_fill_(is_taken, -torch.inf).argmax(0, keepdim=True)
        is_taken.index_fill_(0, pick, True)
        direction += mean - units[pick][0]
    return picks.cpu()


def _split_by(keys: Tensor, count: int = 1) -> Sequence[Tensor]:
    return keys.argsort(stable=True).split_with_sizes(torch.bincount(keys, minlength=count).tolist())


def _in_turns(rankings: Sequence[Tensor]) -> Tensor:
    turns = torch.cat([torch.arange(len(ranking)) for ranking in rankings])
    return torch.cat(list(rankings))[turns.argsort(stable=True)]

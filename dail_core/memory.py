"""Which images stay (Sec. 3.4): an even share for each class, and within a class for each of its groups."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.session import Session

TIE = 1e-6
"""Herding takes the first of scores this close. Two images always tie, and rounding should not choose."""


def select_exemplars(session: Session, features: Tensor, components: Tensor, arrivals: Tensor) -> Tensor:
    """The places, among the session's images, of the new memory. Each class's best exemplars come first."""
    memory, labels = session.settings.memory, session.labels.cpu()
    levels = {"component": [components.cpu()], "session": [arrivals], "class": []}[memory.balance]
    if memory.selection == "herding_by_session":
        levels.append(arrivals)

    def pick(rows: Tensor, count: int, is_incoming: bool, levels: Sequence[Tensor]) -> Tensor:
        if levels and count:
            # Larger groups go first, so that a count that cannot cover every group leaves out the smallest.
            groups = sorted((rows[group] for group in _split_by(levels[0][rows]) if len(group)), key=len, reverse=True)
            shares = zip(groups, share_out(count, torch.tensor([*map(len, groups)])).tolist(), strict=True)
            return _in_turns([pick(group, share, is_incoming, levels[1:]) for group, share in shares])
        if not is_incoming or not count:  # already ranked, by the session that last brought this class
            return rows[:count]
        return rows[torch.randperm(len(rows))[:count] if memory.selection == "random" else herd(features[rows], count)]

    quotas = share_out(memory.size, torch.bincount(labels, minlength=session.classes).clamp(0, memory.per_class))
    classes = zip(_split_by(labels, session.classes), quotas.tolist(), session.is_incoming.tolist(), strict=True)
    return torch.cat([pick(rows, quota, is_incoming, levels) for rows, quota, is_incoming in classes])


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
        scores = (units @ direction).masked_fill_(is_taken, -torch.inf)
        picks[turn : turn + 1] = pick = (scores >= scores.max() - TIE).byte().argmax(0, keepdim=True)
        is_taken.index_fill_(0, pick, True)
        direction += mean - units[pick][0]
    return picks.cpu()


def _split_by(keys: Tensor, count: int = 1) -> Sequence[Tensor]:
    return keys.argsort(stable=True).split_with_sizes(torch.bincount(keys, minlength=count).tolist())


def _in_turns(rankings: Sequence[Tensor]) -> Tensor:
    turns = torch.cat([torch.arange(len(ranking)) for ranking in rankings])
    return torch.cat(list(rankings))[turns.argsort(stable=True)]

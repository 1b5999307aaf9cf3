"""Which images stay (Sec. 3.4): an even share for each class, and within a class for each of its groups."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from dail_core.session import Session


class MemoryRule:
    title: ClassVar[str] = ""

    def pick(self, features: Tensor, count: int) -> Tensor:
        """The places of so many of one group's images, the best first: a shrinking memory drops the last."""
        raise NotImplementedError

    def groupings(self, session: Session, components: Tensor) -> list[Tensor]:
        """Numbers for the session's images. A class's quota is shared evenly over the first, those over the next."""
        return {"component": [components], "session": [session.arrivals], "class": []}[session.settings.memory.balance]

    def select(self, session: Session, features: Tensor, components: Tensor) -> Tensor:
        """The places, among the session's images, of the new memory. Each class's best exemplars come first."""
        memory, labels = session.settings.memory, session.labels.cpu()

        def fill(rows: Tensor, count: int, is_incoming: bool, levels: Sequence[Tensor]) -> Tensor:
            if levels and count:
                # Larger groups go first, so that a count that cannot cover every group leaves out the smallest.
                groups = sorted((rows[it] for it in _split_by(levels[0][rows]) if len(it)), key=len, reverse=True)
                shares = zip(groups, share_out(count, torch.tensor([*map(len, groups)])).tolist(), strict=True)
                return _in_turns([fill(group, share, is_incoming, levels[1:]) for group, share in shares])
            if not is_incoming or not count:  # already ranked, by the session that last brought this class
                return rows[:count]
            return rows[self.pick(features[rows], count).cpu()]

        levels = [level.cpu() for level in self.groupings(session, components)]
        sizes = torch.bincount(labels, minlength=session.classes).clamp(0, memory.per_class)
        quotas, is_incoming = share_out(memory.size, sizes).tolist(), session.is_incoming.tolist()
        classes = zip(_split_by(labels, session.classes), quotas, is_incoming, strict=True)
        return torch.cat([fill(*own, levels) for own in classes])


def share_out(budget: int, sizes: Tensor) -> Tensor:
    """Even shares of the budget. What a small holder cannot use passes on, and odd places go to the first."""
    shares = torch.zeros_like(sizes, dtype=torch.int64)
    while (left := budget - int(shares.sum())) and len(wanting := (shares < sizes).nonzero()[:, 0]):
        takers = wanting[:left]
        shares[takers] = torch.minimum(sizes[takers], shares[takers] + left // len(takers))
    return shares


def _split_by(keys: Tensor, count: int = 1) -> Sequence[Tensor]:
    return keys.argsort(stable=True).split_with_sizes(torch.bincount(keys, minlength=count).tolist())


def _in_turns(rankings: Sequence[Tensor]) -> Tensor:
    turns = torch.cat([torch.arange(len(ranking)) for ranking in rankings])
    return torch.cat(list(rankings))[turns.argsort(stable=True)]

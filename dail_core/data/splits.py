"""Which (class, domain) pairs arrive in which session (Sec. 4.1)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.settings.data import DataSettings

Pair = tuple[str, str]
Split = list[list[Pair]]

NC_SESSIONS = 5
NCD_SESSIONS = 10

Item = TypeVar("Item")


def make_split(pairs: Sequence[Pair], settings: DataSettings) -> Split:
    """Divides the pairs that have training images."""
    if settings.split == "NC":
        classes = _shuffled([name for name, _ in pairs], settings.order_seed)
        units, usual = [[pair for pair in pairs if pair[0] == name] for name in classes], NC_SESSIONS
        usual = 10 if len(classes) >= 100 else usual
    elif settings.split == "ND":
        units = _domain_rounds(pairs, settings)
        usual = len(units)
    elif settings.split == "NCD":
        units, usual = [[pair] for pair in _shuffled(pairs, settings.order_seed)], NCD_SESSIONS
    else:
        raise BadInput(f"data.split = {settings.split!r}: choose NC, ND or NCD.")
    sessions = settings.sessions or min(usual, len(units))
    if sessions > len(units):
        raise BadInput(
            f"data.sessions = {sessions}, but an {settings.split} split of these images has at most {len(units)}. "
            "Lower it, or leave it unset."
        )
    bounds = [-(-len(units) * session // sessions) for session in range(sessions + 1)]
    return [[pair for unit in units[bounds[s] : bounds[s + 1]] for pair in unit] for s in range(sessions)]


def _domain_rounds(pairs: Sequence[Pair], settings: DataSettings) -> Split:
    """One domain of every class in each round."""
    domains = _shuffled([domain for _, domain in pairs], settings.order_seed)
    if (order := settings.domain_order) is not None:
        if sorted(order) != sorted(domains):
            raise BadInput(
                f"data.domain_order = {list(order)} must name each domain once: {', '.join(sorted(domains))}."
            )
        domains = list(order)
    if len(domains) < len(pairs):
        return [[pair for pair in pairs if pair[1] == domain] for domain in domains]
    # No two classes share a domain, as with CIFAR's subclasses, so each class goes through its own.
    by_class: dict[str, list[Pair]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: domains.index(pair[1])):
        by_class[pair[0]].append(pair)
    rounds = max(map(len, by_class.values()))
    return [[own[turn] for own in by_class.values() if turn < len(own)] for turn in range(rounds)]


def _shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    """The distinct items, in an order that no library's random generator has a say in."""
    return sorted(set(items), key=lambda item: derive_seed(seed, repr(item)))

"""Which (class, domain) pairs arrive in which session (Sec. 4.1)."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from dail_core.data.images import Pair
from dail_core.data.names import clean, natural_key, some_of
from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.settings.data import DataSettings

Split = list[list[Pair]]

NCD_SESSIONS = 10


def make_split(pairs: Sequence[Pair], settings: DataSettings, as_arrived: Split | None = None) -> Split:
    """Divides the pairs that have training images. ND follows `as_arrived`, where the source gives that."""
    if settings.split == "NC":
        return _new_classes(pairs, settings)
    if settings.split == "ND":
        rounds = as_arrived if as_arrived and settings.domain_order is None else _domain_rounds(pairs, settings)
        return _deal(rounds, _session_count(settings, len(rounds), usual=len(rounds)))
    units = [[pair] for pair in shuffled(pairs, settings.order_seed)]
    return _deal(units, _session_count(settings, len(units), NCD_SESSIONS))


def ordered_classes(names: Iterable[str], settings: DataSettings) -> list[str]:
    if settings.class_order == "shuffled":
        return shuffled(names, settings.order_seed)
    ascending = sorted(names, key=natural_key)
    if settings.class_order == "ascending":
        return ascending
    if settings.order_seed >= 2**32:
        raise BadInput(f'data.order_seed = {settings.order_seed}: data.class_order = "numpy" needs one below {2**32}.')
    # NumPy has frozen this generator, so the order is the published one in every version.
    return [ascending[place] for place in np.random.RandomState(settings.order_seed).permutation(len(ascending))]


def _new_classes(pairs: Sequence[Pair], settings: DataSettings) -> Split:
    by_class = _grouped(pairs, lambda pair: pair[0])
    units = [by_class[name] for name in ordered_classes(by_class, settings)]
    # The paper has five sessions for 10 and 20 classes, and ten for 100.
    usual = 10 if len(units) >= 100 else 5
    if (first := settings.first_classes) is None:
        return _deal(units, _session_count(settings, len(units), usual))
    if first >= len(units) or settings.sessions == 1:
        raise BadInput(
            f"data.first_classes = {first} needs later sessions, and classes for them, but there are {len(units)} "
            f"classes and data.sessions = {settings.sessions}. Lower it, or leave it unset."
        )
    return _deal(units[:first], 1) + _deal(units[first:], _session_count(settings, len(units) - first + 1, usual) - 1)


def _domain_rounds(pairs: Sequence[Pair], settings: DataSettings) -> Split:
    """One domain of every class in each round."""
    by_domain = _grouped(pairs, lambda pair: pair[1])
    domains = shuffled(by_domain, settings.order_seed)
    if settings.domain_order is not None:
        order = list(map(clean, settings.domain_order))
        if sorted(order) != sorted(domains):
            names = some_of(sorted(domains, key=natural_key), limit=100)
            raise BadInput(f"data.domain_order = {order} must name each domain once: {names}.")
        domains = order
    if len(domains) < len(pairs):
        return [by_domain[domain] for domain in domains]
    # No two classes share a domain, as with CIFAR's subclasses, so each class goes through its own.
    by_class = _grouped((by_domain[domain][0] for domain in domains), lambda pair: pair[0]).values()
    return [[own[turn] for own in by_class if turn < len(own)] for turn in range(max(map(len, by_class)))]


def _session_count(settings: DataSettings, most: int, usual: int) -> int:
    if settings.sessions is not None and settings.sessions > most:
        raise BadInput(
            f"data.sessions = {settings.sessions}, but an {settings.split} split of these images has at most {most}. "
            "Lower it, leave it unset, or choose another data.split."
        )
    return settings.sessions or min(usual, most)


def _deal(units: Split, sessions: int) -> Split:
    """Joins neighbouring units into sessions whose sizes differ by one unit at most."""
    bounds = [-(-len(units) * session // sessions) for session in range(sessions + 1)]
    return [[pair for unit in units[bounds[s] : bounds[s + 1]] for pair in unit] for s in range(sessions)]


def _grouped(pairs: Iterable[Pair], key: Callable[[Pair], str]) -> dict[str, list[Pair]]:
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(key(pair), []).append(pair)
    return groups


def shuffled[Item: Hashable](items: Iterable[Item], seed: int) -> list[Item]:
    """The items in an order that no library's random generator has a say in."""
    return sorted(items, key=lambda item: derive_seed(seed, repr(item)))

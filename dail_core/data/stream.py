"""The images of each session."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from dail_core.data.decode import unreadable_error
from dail_core.data.decoded import Decoded
from dail_core.data.holdout import Sides, choose_sides
from dail_core.data.images import NO_DOMAIN, ImageSet, Integers, Pair
from dail_core.data.made_domains import with_made_domains
from dail_core.data.remarks import check_classes, check_sides, notes_on_source, notes_on_split
from dail_core.data.sources import open_source
from dail_core.data.split_files import Row, read_split_rows, split_from_rows
from dail_core.data.splits import Split, make_split
from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.settings.data import BUILT_IN_SPLITS, MAX_SESSIONS, DataSettings

_NO_ROWS: Integers = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class SessionImages:
    pairs: tuple[Pair, ...]
    train: Integers
    """The rows that arrive."""
    holdout: Integers
    """The test or validation rows of all pairs seen so far."""
    train_digest: str
    holdout_digest: str


@dataclass(frozen=True)
class Stream:
    images: ImageSet
    sessions: tuple[SessionImages, ...]
    notes: tuple[str, ...] = ()
    """What a reader of the run's figures should know about its images."""

    @property
    def split_digest(self) -> str:
        """Identifies which pairs arrive when, wherever a split file lies and however it is laid out."""
        return digest([sorted(session.pairs) for session in self.sessions])


def open_stream(settings: DataSettings, evaluate: str, *, continuing: bool = False) -> Stream:
    """Refuses images whose figures would mean nothing, unless they are `continuing` a run and so are not all of it."""
    listed = listed_split(settings)
    decoded = open_source(settings)
    if decoded.unreadable:
        raise unreadable_error(decoded.unreadable)
    return plan_stream(decoded, settings, evaluate, listed, continuing=continuing)


def listed_split(settings: DataSettings) -> tuple[Row, ...] | None:
    return None if settings.split in BUILT_IN_SPLITS else read_split_rows(settings.split)


@functools.lru_cache(maxsize=32)
def plan_stream(
    decoded: Decoded, settings: DataSettings, evaluate: str, listed: tuple[Row, ...] | None, *, continuing: bool
) -> Stream:
    sides = choose_sides(decoded, settings, evaluate)
    if not continuing:
        check_sides(sides, evaluate)
    notes = tuple(notes_on_source(decoded, sides, settings, evaluate))
    sides = with_made_domains(sides, settings)
    train = {pair: rows[: settings.max_per_pair] for pair, rows in sides.images.rows_by_pair(sides.train).items()}
    if not train:
        raise BadInput("No training images are left. Add images that differ from the test images.")
    split = _choose_split(train, sides.arrivals, settings, listed)
    sessions = _sessions(split, train, sides, evaluate)
    if not continuing:
        check_classes(sides.images, sessions[-1].holdout, evaluate)
        notes += tuple(notes_on_split(train, {pair for pairs in split for pair in pairs}, len(sessions)))
    return Stream(sides.images, sessions, notes)


def _sessions(split: Split, train: dict[Pair, Integers], sides: Sides, evaluate: str) -> tuple[SessionImages, ...]:
    images, holdout = sides.images, sides.images.rows_by_pair(sides.held)
    visits = Counter(pair for pairs in split for pair in pairs)
    shares = {pair: iter(_shares(train[pair], count, sides.arrivals)) for pair, count in visits.items()}
    seen: dict[Pair, Integers] = {}
    sessions = []
    for number, pairs in enumerate(split, start=1):
        incoming = np.sort(np.concatenate([_NO_ROWS, *(next(shares[pair]) for pair in pairs)]))
        # A test image without a domain counts as soon as its class is known.
        domainless = [(name, NO_DOMAIN) for name, _ in pairs if (name, NO_DOMAIN) not in train]
        seen |= {pair: holdout[pair] for pair in (*pairs, *domainless) if pair in holdout}
        if len(incoming) < 2 or not seen:
            raise BadInput(
                f"Session {number} has {len(incoming)} training images and {sum(map(len, seen.values()))} {evaluate} "
                "images, but needs at least two and one. Add images, or lower data.sessions."
            )
        held = np.sort(np.concatenate(list(seen.values())))
        distinct = tuple(dict.fromkeys(pairs))
        sessions.append(SessionImages(distinct, incoming, held, images.digest_of(incoming), images.digest_of(held)))
    return tuple(sessions)


def _choose_split(
    train: dict[Pair, Integers], arrivals: Integers | None, settings: DataSettings, listed: tuple[Row, ...] | None
) -> Split:
    if listed is None:
        split = make_split(list(train), settings, None if arrivals is None else _as_arrived(train, arrivals))
    else:
        split = split_from_rows(listed, train)
        if settings.sessions not in (None, len(split)):
            raise BadInput(
                f"data.sessions = {settings.sessions}, but {settings.split} lists {len(split)}. Make them agree."
            )
    if len(split) > MAX_SESSIONS:
        raise BadInput(
            f"data.split = {settings.split!r} gives {len(split):,} sessions, and the limit is {MAX_SESSIONS:,}. "
            "Join some, which data.sessions does for a built-in split."
        )
    return split


def _as_arrived(train: dict[Pair, Integers], arrivals: Integers) -> Split:
    by_time: dict[int, list[Pair]] = defaultdict(list)
    for pair, rows in train.items():
        for time in np.unique(arrivals[rows]).tolist():
            by_time[time].append(pair)
    return [by_time[time] for time in sorted(by_time)]


def _shares(rows: Integers, count: int, arrivals: Integers | None) -> list[Integers]:
    """A pair that comes several times brings other images each time: as they arrived, or else in equal parts."""
    if arrivals is not None and len(times := np.unique(arrivals[rows])) == count:
        return [rows[arrivals[rows] == time] for time in times]
    return np.array_split(rows, count)

"""The images of each session."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dail_core.data.images import ImageSet, Integers
from dail_core.data.sources import open_images
from dail_core.data.splits import Pair, make_split
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

VALIDATION_EVERY = 10


@dataclass(frozen=True)
class Session:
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
    sessions: tuple[Session, ...]


def open_stream(settings: DataSettings, evaluate: str) -> Stream:
    images = open_images(settings)
    train = {pair: rows[: settings.max_per_pair] for pair, rows in _rows_by_pair(images, ~images.is_test).items()}
    if evaluate == "validation":
        train, holdout = _hold_out(train, images)
    else:
        holdout = _rows_by_pair(images, images.is_test)

    split = make_split(list(train), settings)
    # A pair that arrives several times brings a different share of its images each time.
    arrivals = Counter(pair for pairs in split for pair in pairs)
    shares = {pair: iter(np.array_split(train[pair], count)) for pair, count in arrivals.items()}
    seen: dict[Pair, Integers] = {}
    sessions = []
    for number, pairs in enumerate(split, start=1):
        incoming = np.sort(np.concatenate([next(shares[pair]) for pair in pairs]))
        seen |= {pair: holdout[pair] for pair in pairs if pair in holdout}
        if len(incoming) < 2 or not seen:
            raise BadInput(
                f"Session {number} has {len(incoming)} training images and {sum(map(len, seen.values()))} {evaluate} "
                "images, but needs at least two and one. Add images, or lower data.sessions."
            )
        held = np.sort(np.concatenate(list(seen.values())))
        sessions.append(Session(tuple(pairs), incoming, held, images.digest_of(incoming), images.digest_of(held)))
    return Stream(images, tuple(sessions))


def _rows_by_pair(images: ImageSet, chosen: np.ndarray) -> dict[Pair, Integers]:
    rows = np.flatnonzero(chosen)
    codes = images.labels[rows] * len(images.domain_names) + images.domains[rows]
    order = np.argsort(codes, kind="stable")
    groups = np.split(rows[order], np.unique(codes[order], return_index=True)[1])[1:]
    return {(images.class_names[images.labels[g[0]]], images.domain_names[images.domains[g[0]]]): g for g in groups}


def _hold_out(train: dict[Pair, Integers], images: ImageSet) -> tuple[dict[Pair, Integers], dict[Pair, Integers]]:
    """A tenth of each pair, at least one image of two, picked by content so that no seed moves it."""
    held = {
        pair: rows[np.argsort(images.ids[rows], kind="stable")[: max(1, len(rows) // VALIDATION_EVERY)]]
        for pair, rows in train.items()
        if len(rows) > 1
    }
    return {pair: np.setdiff1d(rows, held.get(pair, rows[:0])) for pair, rows in train.items()}, held

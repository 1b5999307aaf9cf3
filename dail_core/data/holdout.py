"""Images that are kept from training. They are picked by content, so that renaming or reordering files moves none."""

from dataclasses import replace

import numpy as np

from dail_core.data.images import NO_DOMAIN, ImageSet, Integers, Pair
from dail_core.hashing import derive_seed

VALIDATION_EVERY = 10


def with_test_part(images: ImageSet, share: float, seed: int) -> ImageSet:
    """Holds out a share of each pair in the domains that have no test images."""
    tested = np.unique(images.domains[images.is_test])
    untested = ~np.isin(images.domains, tested)
    if not untested.any() or any(images.domain_names[domain] == NO_DOMAIN for domain in tested):
        return images
    held: list[int] = []
    for rows in images.rows_by_pair(untested).values():
        distinct = sorted(set(images.ids[rows].tolist()), key=lambda image: derive_seed(seed, image))
        held += distinct[: min(max(1, round(share * len(distinct))), len(distinct) - 1)]
    # Copies of an image go to the same side, and none is held out that another domain trains on.
    chosen = np.setdiff1d(np.array(held, dtype=np.int64), images.ids[~untested & ~images.is_test])
    return replace(images, is_test=images.is_test | (untested & np.isin(images.ids, chosen)))


def split_validation(train: dict[Pair, Integers], ids: Integers) -> tuple[dict[Pair, Integers], dict[Pair, Integers]]:
    """What stays for training, and a tenth of each pair (one image of two at least) that no seed moves."""
    held = {
        pair: rows[np.argsort(ids[rows], kind="stable")[: max(1, len(rows) // VALIDATION_EVERY)]]
        for pair, rows in train.items()
        if len(rows) > 1
    }
    return {pair: np.setdiff1d(rows, held.get(pair, rows[:0])) for pair, rows in train.items()}, held

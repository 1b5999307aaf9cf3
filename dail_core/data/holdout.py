"""Which images are trained on and which are held out. No image is on both sides.

The choice rests on the images as they were before resizing, so that neither their size in a run nor renaming or
reordering files moves one.
"""

from dataclasses import dataclass, replace

import numpy as np

from dail_core.data.decoded import Decoded
from dail_core.data.images import NO_DOMAIN, ImageSet, Integers, Mask
from dail_core.hashing import derive_seed
from dail_core.settings.data import DataSettings

VALIDATION_EVERY = 10


@dataclass(frozen=True)
class Sides:
    images: ImageSet
    """With a test part in every domain."""
    train: Mask
    held: Mask
    """The test or the validation images, whichever the run is scored on."""
    arrivals: Integers | None
    copies: dict[int, int]
    """For each held-out row that the source also has among its training images, one such row."""
    left_out: int
    """How many training images are not trained on for that reason."""


def choose_sides(decoded: Decoded, settings: DataSettings, evaluate: str) -> Sides:
    origins = decoded.origins if settings.holdout_by == "original" else decoded.images.ids
    images = _with_test_part(decoded.images, origins, settings.test_share, settings.test_seed)
    held = _validation_part(images, origins) if evaluate == "validation" else images.is_test
    barred = images.is_test | held
    offered = np.flatnonzero(images.is_train & ~held)
    train = images.is_train & ~held
    copies: dict[int, int] = {}
    # Files that differ can still give the same pixels. That may cost a training image, but moves no held-out one.
    for keys in (images.ids, origins):
        same = offered[np.isin(keys[offered], keys[barred])]
        train[same] = False
        twins = dict(zip(keys[same].tolist(), same.tolist(), strict=True))
        copies |= {row: twins[keys[row]] for row in np.flatnonzero(barred & np.isin(keys, keys[same])).tolist()}
    return Sides(images, train, held, decoded.arrivals, copies, len(offered) - int(train.sum()))


def _lacking(images: ImageSet, part: Mask) -> Mask:
    """The images of the domains that have no such part. One without a domain serves them all."""
    having = np.unique(images.domains[part])
    return ~np.isin(images.domains, having) & all(images.domain_names[domain] != NO_DOMAIN for domain in having)


def _with_test_part(images: ImageSet, origins: Integers, share: float, seed: int) -> ImageSet:
    """Holds out a share of each pair in the domains that have no test images."""
    untested = _lacking(images, images.is_test)
    if not untested.any():
        return images
    held: list[int] = []
    for rows in images.rows_by_pair(untested).values():
        distinct = sorted(set(origins[rows].tolist()), key=lambda image: derive_seed(seed, image))
        held += distinct[: min(max(1, round(share * len(distinct))), len(distinct) - 1)]
    # Copies of an image go to the same side, and none is held out that another domain trains on.
    chosen = np.setdiff1d(np.array(held, dtype=np.int64), origins[~untested & ~images.is_test])
    return replace(images, is_test=images.is_test | (untested & np.isin(origins, chosen)))


def _validation_part(images: ImageSet, origins: Integers) -> Mask:
    """The source's own, or else a tenth of each pair (one image of two at least) that no seed moves."""
    held = ~images.is_train & ~images.is_test
    for rows in images.rows_by_pair(images.is_train & _lacking(images, held)).values():
        if len(rows) > 1:
            held[rows[np.argsort(origins[rows], kind="stable")[: max(1, len(rows) // VALIDATION_EVERY)]]] = True
    return held

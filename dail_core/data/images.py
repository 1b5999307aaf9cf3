"""An image set before and after decoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dail_core.hashing import digest_bytes

Pixels = NDArray[np.uint8]
"""Images as (count, height, width, 3)."""

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Listing:
    """What a reader found: a class, a domain and a part for each image, and the images themselves, in batches."""

    classes: Sequence[str]
    domains: Sequence[str]
    is_test: Sequence[bool]
    batches: Iterable[Pixels]


@dataclass(frozen=True)
class ImageSet:
    pixels: Pixels
    """Memory-mapped, so that all workers of a node share them."""
    ids: Integers
    """A digest of each image's pixels."""
    labels: Integers
    domains: Integers
    is_test: NDArray[np.bool_]
    class_names: tuple[str, ...]
    domain_names: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return digest_bytes(self.digest_of(np.arange(len(self.ids))).encode(), self.is_test.tobytes())

    def digest_of(self, rows: Integers) -> str:
        """Identifies some images by their pixels, classes and domains, wherever they are stored."""
        classes, domains = _name_ids(self.class_names), _name_ids(self.domain_names)
        return digest_bytes(np.stack([self.ids[rows], classes[self.labels[rows]], domains[self.domains[rows]]]).data)


def content_id(content: bytes) -> int:
    return int(digest_bytes(content)[:15], 16)


def _name_ids(names: Sequence[str]) -> Integers:
    return np.array([content_id(name.encode()) for name in names], dtype=np.int64)

"""A decoded image set."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from dail_core.hashing import digest_bytes

Pixels = NDArray[np.uint8]
"""Images as (count, height, width, 3). Ready-made feature vectors stand in for them, as (count, width) of float32."""

Integers = NDArray[np.int64]

Mask = NDArray[np.bool_]

PixelRange = tuple[float, float]
"""The values that are black and white."""

Pair = tuple[str, str]
"""A class and a domain, by name."""

NO_DOMAIN = "all"
"""The domain of images for which the source names none."""


@dataclass(frozen=True)
class ImageSet:
    pixels: Pixels
    """Memory-mapped, so that all workers of a node share them, or made on demand. Use only `shape` and `[rows]`."""
    ids: Integers
    """A digest of each image's pixels."""
    labels: Integers
    domains: Integers
    is_test: Mask
    class_names: tuple[str, ...]
    domain_names: tuple[str, ...]
    is_validation: Mask | None = None
    """The source's own validation part, if it has one."""
    pixel_range: PixelRange | None = None
    """Of the images with more than 8 bits, if there are any. A model needs it to read such images again."""

    @property
    def vector_width(self) -> int | None:
        """If it holds feature vectors in place of images."""
        return self.pixels.shape[1] if len(self.pixels.shape) == 2 else None

    @property
    def is_train(self) -> Mask:
        return ~self.is_test if self.is_validation is None else ~(self.is_test | self.is_validation)

    @cached_property
    def digest(self) -> str:
        return self.digest_within(self.labels >= 0)

    def digest_within(self, chosen: Mask) -> str:
        """The `digest` of a source with only the chosen images."""
        parts = self.is_test.astype(np.uint8) + 2 * (~self.is_train & ~self.is_test).astype(np.uint8)
        return digest_bytes(self.digest_of(np.flatnonzero(chosen)).encode(), parts[chosen].tobytes())

    def digest_of(self, rows: Integers) -> str:
        """Identifies some images by their pixels, classes and domains, wherever they are stored."""
        classes, domains = _name_ids(self.class_names), _name_ids(self.domain_names)
        columns = np.stack([self.ids[rows], classes[self.labels[rows]], domains[self.domains[rows]]])
        # The range becomes a part of the model, so equal pixels from another range are other work.
        return digest_bytes(columns.data, np.array(self.pixel_range or (), dtype=np.float64).tobytes())

    def rows_by_pair(self, chosen: Mask) -> dict[Pair, Integers]:
        """The chosen rows of each pair that has any, in the source's order."""
        rows = np.flatnonzero(chosen)
        codes = self.labels[rows] * len(self.domain_names) + self.domains[rows]
        order = np.argsort(codes, kind="stable")
        groups = np.split(rows[order], np.unique(codes[order], return_index=True)[1])[1:]
        return {(self.class_names[self.labels[g[0]]], self.domain_names[self.domains[g[0]]]): g for g in groups}


def content_id(content: bytes) -> int:
    return int(digest_bytes(content)[:15], 16)


@lru_cache(maxsize=8)
def _name_ids(names: tuple[str, ...]) -> Integers:
    return np.array([content_id(name.encode()) for name in names], dtype=np.int64)

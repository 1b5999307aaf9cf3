"""A run's `cells` rows as session × (class, domain) arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Cells:
    classes: list[str]
    domains: list[str]
    pair_class: NDArray[np.int64]
    pair_domain: NDArray[np.int64]
    """Each pair's place in `classes` and `domains`."""
    correct: Numbers
    tested: Numbers
    exemplars: Numbers

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        (classes, class_of), (domains, domain_of) = _encode(table, "class"), _encode(table, "domain")
        keys = class_of * len(domains) + domain_of
        _, first, pair_of = np.unique(keys, return_index=True, return_inverse=True)
        session = table["session"].to_numpy() - 1
        counts = np.zeros((3, session.max() + 1, len(first)))
        counts[:, session, pair_of] = [table[name].to_numpy() for name in ("correct", "test_images", "exemplars")]
        return cls(classes, domains, class_of[first], domain_of[first], counts[0], counts[1], counts[2])

    @property
    def accuracy(self) -> Numbers:
        """NaN where a pair has not arrived or has no held-out images."""
        return percent(self.correct, self.tested)

    @property
    def forgetting(self) -> Numbers:
        """NaN for a pair that was not tested both in the last session and before it."""
        return np.asarray(np.fmax.reduce(self.accuracy[:-1], axis=0, initial=np.nan) - self.accuracy[-1])

    def by_class(self, counts: Numbers) -> Numbers:
        return np.asarray(counts @ np.eye(len(self.classes))[self.pair_class])

    def by_domain(self, counts: Numbers) -> Numbers:
        return np.asarray(counts @ np.eye(len(self.domains))[self.pair_domain])


def percent(part: Numbers, whole: Numbers) -> Numbers:
    return 100 * part / np.where(whole > 0, whole, np.nan)


def _encode(table: pa.Table, column: str) -> tuple[list[Any], NDArray[np.int64]]:
    """A column's distinct values in the order in which they appear, and each row's place among them."""
    encoded: Any = table[column].combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)

"""Sobol' indices: each setting's share of the variance of accuracy, alone and together with each other setting."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dail_analysis.regression import fit
from dail_analysis.samples import Sample

FEWEST_POINTS = 16
TRUSTED_FROM = 0.7
LEAST_INTERACTION = 0.01
"""Smaller shares are not shown."""


class Share(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Indices:
    shares: dict[tuple[str, ...], Share]
    """Of each setting alone and of each pair's interaction, the largest first."""
    totals: dict[str, float]
    """Of each setting with all its interactions."""
    held_out: int
    explained: float
    """R² on the held-out points, of a surrogate that was fitted without them."""

    @property
    def is_trusted(self) -> bool:
        return self.explained >= TRUSTED_FROM


def sobol_indices(sample: Sample) -> Indices | None:
    """The surrogate's terms are orthogonal, so each one's variance is the sum of its squared coefficients."""
    values = sample.values
    if len(values) < FEWEST_POINTS or not np.ptp(values) or not sample.terms:
        return None
    every, fitted = sample.model, sample.fitted
    held_out = len(values) // 4
    errors = (fit(list(every.values()), values[:-held_out]).predicted - values)[-held_out:]
    variances = [(it.coefficients**2).sum(axis=1) for it in fitted.posteriors]
    expected = [own * it.chances for own, it in zip(variances, fitted.posteriors, strict=True)]
    total = np.sum(expected, axis=0) + fitted.noise
    shares = {
        names: Share(float((mean / total).mean()), *it.bounds(own / (total - mean + own)))
        for names, it, own, mean in zip(every, fitted.posteriors, variances, expected, strict=True)
    }
    return Indices(
        dict(sorted(shares.items(), key=lambda item: -item[1].mean)),
        {name: sum(share.mean for names, share in shares.items() if name in names) for name in sample.terms},
        held_out,
        float(1 - np.mean(errors**2) / values.var()),
    )

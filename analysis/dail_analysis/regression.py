"""Results as a sum of smooth curves, one for each setting or pair of settings, each of which may be flat.

This is Bayesian regression on splines with a spike-and-slab prior. A Gibbs sampler visits each term's size and
smoothness in turn, with all coefficients and the noise integrated out.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

STEPS_IN_A_RANGE = 41
_WAVES, _WAVES_IN_A_PAIR = 14, 4
_DECAYS = np.array([1.5, 2.5, 4.0])
"""How fast a curve's finer waves may fade: from one with a cliff to one that is nearly straight."""
_GAINS = np.logspace(-1, 4.5, 19)
"""A term's variance, if it has any, over that of the noise."""
_ROUNDS, _FIRST_KEPT, _DRAWS = 120, 20, 10
_LEAST_NOISE = 0.01


@dataclass(frozen=True)
class Factor:
    """A setting, as each result's place from 0 to 1 along its values."""

    places: Numbers
    levels: int
    is_ordered: bool


@dataclass(frozen=True)
class Term:
    columns: Numbers
    """Its waves at each result."""
    waves: Numbers
    """The same over all its levels, where they have mean 0 and variance 1 and are orthogonal."""
    ranks: Numbers
    prior: float
    """The chance that it is not flat."""

    @classmethod
    def of(cls, factor: Factor) -> Self:
        waves = _waves(factor.levels, factor.is_ordered)
        grid = np.linspace(0, 1, factor.levels)
        columns = np.column_stack([np.interp(factor.places, grid, wave) for wave in waves.T])
        ranks = np.arange(1.0, waves.shape[1] + 1) if factor.is_ordered else np.ones(waves.shape[1])
        return cls(columns, waves, ranks, 0.9)

    def times(self, other: "Term") -> "Term":
        """Their interaction."""
        a, b = (slice(_WAVES_IN_A_PAIR if term.ranks[-1] > 1 else None) for term in (self, other))
        columns = (self.columns[:, a, None] * other.columns[:, None, b]).reshape(len(self.columns), -1)
        return Term(columns, np.empty((0, columns.shape[1])), np.outer(self.ranks[a], other.ranks[b]).ravel(), 0.15)


@dataclass(frozen=True)
class Posterior:
    """Of one term."""

    coefficients: Numbers
    """Draws, each given that the term is not flat."""
    chances: Numbers
    """For each draw, the chance that it is not."""

    @property
    def mean(self) -> Numbers:
        return np.asarray(self.chances @ self.coefficients / len(self.chances))

    @property
    def is_shown(self) -> bool:
        return bool(self.chances.mean() > 0.975)

    def bounds(self, sizes: Numbers) -> tuple[float, float]:
        """The 95% interval of a size that is 0 for a flat term.

        The upper end takes the term not to be flat, so that a lack of evidence never passes for a small effect.
        """
        order = np.argsort(sizes)
        below = np.cumsum(self.chances[order] + 1e-12) / len(order)
        flat = 1 - below[-1]
        low = sizes[order][np.searchsorted(below, 0.025 - flat)] if self.is_shown else 0.0
        return float(low), float(sizes[order][np.searchsorted(below, 0.975 * below[-1])])


@dataclass(frozen=True)
class Fit:
    posteriors: list[Posterior]
    noise: Numbers
    """Draws of the variance that no term explains."""
    predicted: Numbers
    """For every result, also those that were held out."""


def fit(terms: Sequence[Term], values: Numbers) -> Fit:
    """The terms may have more rows than there are `values`. Those are held out. The same data gives the same fit."""
    random, count = np.random.default_rng(0), len(values)
    columns = np.hstack([term.columns for term in terms])
    columns = columns - columns[:count].mean(axis=0)
    data = np.column_stack([columns[:count], values - values.mean()])
    gram = data.T @ data
    gram[-1, -1] += count * _LEAST_NOISE**2
    places = np.split(np.arange(columns.shape[1]), np.cumsum([len(term.ranks) for term in terms])[:-1])
    spectra = [term.ranks ** -_DECAYS[:, None] for term in terms]
    variances = np.zeros(len(gram))

    kept: list[list[tuple[Numbers, Numbers, Numbers]]] = [[] for _ in terms]
    for _ in range(_ROUNDS):
        for term, own, spectrum, draws in zip(terms, places, spectra, kept, strict=True):
            variances[own] = 0
            left = _left_by_others(gram, variances, np.append(own, -1))
            chance, scales, coefficients, noise = _draw(left, spectrum, term.prior, count, random)
            variances[own] = scales * (random.random() < chance)
            draws.append((coefficients, np.full(_DRAWS, chance), noise))
    stacked = [[np.concatenate(part) for part in zip(*draws[_FIRST_KEPT:], strict=True)] for draws in kept]
    posteriors = [Posterior(coefficients, chances) for coefficients, chances, _ in stacked]
    surest = max(stacked, key=lambda draws: draws[1].mean())
    return Fit(posteriors, surest[2], values.mean() + columns @ np.concatenate([it.mean for it in posteriors]))


def _left_by_others(gram: Numbers, variances: Numbers, own: NDArray[np.int64]) -> Numbers:
    """The products among a term's columns and the results, less what the other terms explain of them."""
    others = np.flatnonzero(variances)
    rows = gram[others]
    across = rows[:, own]
    explained = across.T @ np.linalg.solve(rows[:, others] + np.diag(1 / variances[others]), across)
    return np.asarray(gram[own][:, own] - explained)


def _draw(
    left: Numbers, spectra: Numbers, prior: float, count: int, random: np.random.Generator
) -> tuple[float, Numbers, Numbers, Numbers]:
    """The chance that a term is not flat and, given that: its waves' variances, its coefficients, and the noise."""
    strengths, axes = np.linalg.eigh(left[:-1, :-1] * spectra[:, :, None] * spectra[:, None, :])
    signal = np.einsum("swa,sw->sa", axes, spectra * left[:-1, -1])
    growth = 1 + _GAINS[:, None, None] * strengths.clip(min=0)
    spread = _GAINS[:, None, None] / growth
    floor = count * _LEAST_NOISE**2
    rest = (left[-1, -1] - (spread * signal**2).sum(axis=2)).clip(min=floor)
    evidence = -0.5 * (np.log(growth).sum(axis=2) + (count - 1) * np.log(rest / max(left[-1, -1], floor)))
    weights = np.exp(evidence - evidence.max()).cumsum()
    log_odds = evidence.max() + np.log(weights[-1] / len(weights) * prior / (1 - prior))

    gain, decay = np.divmod(np.searchsorted(weights, random.random(_DRAWS) * weights[-1]), len(spectra))
    noise = rest[gain, decay] / random.chisquare(count - 1, _DRAWS)
    chosen = spread[gain, decay]
    turned = chosen * signal[decay] + np.sqrt(chosen * noise[:, None]) * random.standard_normal(chosen.shape)
    coefficients = spectra[decay] * np.einsum("dwa,da->dw", axes[decay], turned)
    return 0.5 + 0.5 * np.tanh(log_odds / 2), _GAINS[gain[0]] * spectra[decay[0]] ** 2, coefficients, noise


@functools.cache
def _waves(levels: int, is_ordered: bool) -> Numbers:
    """The straight line, then a smoothing spline's ever finer waves."""
    bends = np.diff(np.eye(levels), 2, axis=0)
    waves = np.linalg.eigh(bends.T @ bends)[1][:, 1 : _WAVES + 1 if is_ordered else None]
    waves[:, 0] = np.linspace(-1, 1, levels)
    scaled: Numbers = waves / waves.std(axis=0)
    return scaled

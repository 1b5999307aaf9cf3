"""Points that cover a space evenly."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import floor, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from dail_core.settings import Flat

_DRAWS_AT_ONCE = 256
_CUBES = 300
_MOST_LISTED = 20_000


class Range(BaseModel):
    """An interval to search. It holds whole numbers if its setting does."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False

    def is_whole(self, base_value: object) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int) and not isinstance(base_value, float)


Axes = Mapping[str, list[Any] | Range]


def balanced(axes: Axes, base: Flat, count: int, seed: int) -> list[Flat]:
    """A few points that tell the settings' effects apart: the best of many Latin hypercubes for fitting parabolas.

    For as few points as a search starts with, this halves the variance that the start of a Sobol' sequence leaves.
    """
    from scipy.stats import qmc

    def variance(shares: NDArray[np.float64]) -> float:
        centred = 2 * shares - 1
        columns = np.column_stack([np.ones(count), 3**0.5 * centred, 5**0.5 * (3 * centred**2 - 1) / 2])
        return float(np.trace(np.linalg.inv(columns.T @ columns + 0.1 * np.eye(columns.shape[1]))))

    sampler = qmc.LatinHypercube(len(axes), seed=seed)
    best = min((sampler.random(count) for _ in range(_CUBES)), key=variance)
    return [dict(zip(axes, _values(axes, base, shares), strict=True)) for shares in best.tolist()]


def spread(axes: Axes, base: Flat, seed: int = 0) -> Iterator[Flat]:
    """A scrambled Sobol' sequence without repeats, so that any start of it is even. It ends if the space does."""
    from scipy.stats import qmc

    choices = [_choices(axis, base.get(name)) for name, axis in axes.items()]
    size = prod(len(it) if it else np.inf for it in choices)
    sampler = qmc.Sobol(len(axes), seed=seed)
    seen: set[str] = set()
    while len(seen) < size:
        drawn = [_values(axes, base, shares) for shares in sampler.random(_DRAWS_AT_ONCE).tolist()]
        # The last few points of a finite space would take long to hit by chance.
        if size <= _MOST_LISTED and sampler.num_generated > 4 * size:
            drawn += map(list, product(*choices))
        for values in drawn:
            if repr(values) not in seen:
                seen.add(repr(values))
                yield dict(zip(axes, values, strict=True))


def _choices(axis: list[Any] | Range, base_value: object) -> list[Any] | range:
    """Empty for a range of real numbers."""
    if isinstance(axis, list):
        return axis
    return range(int(axis.low), int(axis.high) + 1) if axis.is_whole(base_value) else []


def _values(axes: Axes, base: Flat, shares: list[float]) -> list[Any]:
    return [_at(axis, share, base.get(name)) for (name, axis), share in zip(axes.items(), shares, strict=True)]


def _at(axis: list[Any] | Range, share: float, base_value: object) -> Any:
    if isinstance(axis, list):
        return axis[floor(share * len(axis))]
    is_whole = axis.is_whole(base_value)
    low, high = axis.low, axis.high + is_whole
    value = low * (high / low) ** share if axis.log else low + (high - low) * share
    return min(floor(value) if is_whole else value, axis.high)

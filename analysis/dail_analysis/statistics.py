"""Means over seeds, their 95% intervals, and differences paired by seed."""

import functools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from scipy.special import stdtrit

BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: float | None
    """Half the width of Student's 95% interval. One seed gives none."""
    seeds: int

    @property
    def differs_from_zero(self) -> bool | None:
        """None if one seed leaves it open."""
        return None if self.interval is None else abs(self.mean) > self.interval


def estimate(values: Collection[float]) -> Estimate | None:
    if not (count := len(values)):
        return None
    mean = math.fsum(values) / count
    if count == 1:
        return Estimate(mean, None, 1)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    return Estimate(mean, _student(count - 1) * math.sqrt(variance / count), count)


def paired_difference(values: BySeed, reference: BySeed) -> Estimate | None:
    """`values` minus `reference`, over the seeds that both have."""
    return estimate([values[seed] - reference[seed] for seed in values if seed in reference])


@functools.cache
def _student(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))

"""Means over repeated runs with their 95% intervals, paired differences, and the Pareto front."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

Repeat = tuple[int | None, int]
"""What tells the runs of one setting apart: the seed of the session order, and the run's own."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: float | None
    """Half the width of Student's 95% interval. One run gives none."""
    runs: int

    @property
    def differs_from_zero(self) -> bool | None:
        """None if one run leaves it open."""
        return None if self.interval is None else abs(self.mean) > self.interval


def estimate(values: Mapping[Repeat, float]) -> Estimate | None:
    """Runs that share an order are not independent, so with several orders each counts once, by its mean."""
    by_order = defaultdict(list)
    for (order, _), value in values.items():
        by_order[order].append(value)
    sample = list(map(fmean, by_order.values()) if len(by_order) > 1 else values.values())
    if len(sample) < 2:
        return Estimate(sample[0], None, 1) if sample else None
    mean, count = fmean(sample), len(sample)
    variance = math.fsum((value - mean) ** 2 for value in sample) / (count - 1)
    return Estimate(mean, _student(count - 1) * math.sqrt(variance / count), len(values))


def paired_difference(values: Mapping[Repeat, float], reference: Mapping[Repeat, float]) -> Estimate | None:
    """`values` minus `reference`, over the orders and seeds that both have."""
    return estimate({repeat: values[repeat] - reference[repeat] for repeat in values if repeat in reference})


def unbeaten(scores: Sequence[Sequence[float]]) -> list[int]:
    """The places of the Pareto front, best in the first score first. The others are costs. Of equals, the earliest."""
    front: list[int] = []
    costs = np.array([[-first, *others] for first, *others in scores])
    for place in sorted(range(len(scores)), key=lambda place: costs[place].tolist()):
        if not (costs[front] <= costs[place]).all(axis=1).any():
            front.append(place)
    return front


@functools.cache
def _student(degrees_of_freedom: int) -> float:
    """The t that holds 95% of Student's distribution. Importing SciPy for it would double the time of `dail table`."""

    # With t = √ν tan θ, the density of θ is proportional to cos(θ) ** (ν - 1), whose integral has a recurrence.
    def integral(angle: float) -> float:
        cosine, sine = math.cos(angle), math.sin(angle)
        total = angle if degrees_of_freedom % 2 else sine
        for power in range(3 - degrees_of_freedom % 2, degrees_of_freedom, 2):
            total = (cosine ** (power - 1) * sine + (power - 1) * total) / power
        return total

    # The integral is concave, so Newton's method rises to the answer from 0.
    angle, wanted = 0.0, 0.95 * integral(math.pi / 2)
    for _ in range(12):
        angle += (wanted - integral(angle)) / math.cos(angle) ** (degrees_of_freedom - 1)
    return math.sqrt(degrees_of_freedom) * math.tan(angle)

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
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))

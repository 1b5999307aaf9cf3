"""Intervals."""

import pytest
from scipy import stats

from dail_core.statistics import estimate


@pytest.mark.parametrize("count", [*range(2, 9), 30, 101, 1000])
def test_the_interval_is_students(count):
    values = [float(number**2) for number in range(count)]
    found = estimate({(None, seed): value for seed, value in enumerate(values)})
    assert found.interval == pytest.approx(stats.t.ppf(0.975, count - 1) * stats.sem(values), rel=1e-10)

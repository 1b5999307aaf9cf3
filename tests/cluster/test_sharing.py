from types import SimpleNamespace

import pytest

from dail_cluster.resources import Share
from dail_cluster.sharing import MOST_RUNS_PER_GPU, GpuSharing, fraction, most_without_idle_gpus, runs_per_gpu
from dail_core.errors import DailError


def manifest(peak, load=None, card=24_000):
    return SimpleNamespace(peak_memory_mb=peak, gpu_load=load, card_memory_mb=card)


@pytest.mark.parametrize(
    ("peak", "card", "load", "runs"),
    [
        (300, 80_000, 0.25, 4),
        (300, 80_000, 0.95, 1),
        (300, 80_000, 0, 8),
        (6e3, 24e3, 0.1, 2),
        (15e3, 16e3, 0.1, 1),
    ],
)
def test_runs_share_a_card_until_it_is_busy_or_full(peak, card, load, runs):
    assert runs_per_gpu(peak, card, load) == runs


@pytest.mark.parametrize("runs", range(1, MOST_RUNS_PER_GPU + 1))
def test_a_fraction_puts_just_that_many_workers_on_a_gpu(runs):
    assert Share(1, fraction(runs)).fitting_on({"CPU": 64, "GPU": 1}) == runs


@pytest.mark.parametrize(("workers", "cpus", "most"), [(100, 64, 16), (9, 64, 2), (3, 64, 1), (100, 8, 2), (100, 2, 1)])
def test_no_gpu_is_left_idle_for_want_of_runs_or_cpus(workers, cpus, most):
    assert most_without_idle_gpus(workers, 1, [{"CPU": 2}, {"CPU": cpus, "GPU": 4}]) == most


def test_the_first_fit_sets_the_number_and_only_more_memory_lowers_it():
    sharing, numbers = GpuSharing(), []
    stages = (manifest(300), 1), (manifest(300, 0.2), 1), (manifest(300, 1), 0.2), (manifest(6000), 0.2)
    for stage in [*stages, (manifest(300, 0.1), 0.5)]:
        sharing.observe(*stage)
        numbers.append(sharing.runs)
    assert numbers == [None, 5, 5, 2, 2]


def test_only_a_want_of_memory_on_a_shared_card_is_excused():
    sharing = GpuSharing()
    sharing.observe(manifest(300, 0.2), 1)
    assert not sharing.excuses(DailError("CUDA out of memory"), 1)
    assert not sharing.excuses(DailError("KeyError: 'x'"), 0.2)
    assert [sharing.excuses(DailError("CUBLAS_STATUS_ALLOC_FAILED"), 0.2) for _ in range(2)] == [True, True]
    assert sharing.runs == 2

import platform
import resource
from pathlib import Path

import pytest
import torch

from dail_core.training.heap import kept_heap


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_is_kept_during_a_stage_and_returned_after_it():
    with kept_heap():
        activations = [torch.ones(2**21) for _ in range(25)]  # 200 MB
        full = resident_mb()
        del activations
        assert resident_mb() > full - 20
    assert resident_mb() < full - 150

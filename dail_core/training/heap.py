"""Keeping freed memory between steps. glibc would hand activations back to the kernel, to be faulted in again."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

_TOP_PAD, _MMAP_THRESHOLD, _TRIM_THRESHOLD = -2, -3, -1
# A thread's heaps, of 64 MB each, are kept only under a larger pad. The pad counts against `ulimit -v`.
_KEPT = {_TOP_PAD: 2**26 + 2**20, _TRIM_THRESHOLD: 2**30, _MMAP_THRESHOLD: 2**25}
# mallopt cannot be undone. These are the values to which glibc's own tuning rises under torch.
_USUAL = {_TOP_PAD: 2**17, _TRIM_THRESHOLD: 2**26}


@contextlib.contextmanager
def kept_heap() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for parameter, value in _KEPT.items():
        libc.mallopt(parameter, value)
    try:
        yield
    finally:
        for parameter, value in _USUAL.items():
            libc.mallopt(parameter, value)
        libc.malloc_trim(0)

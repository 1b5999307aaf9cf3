"""A stand-in GPU, as a pytest plugin: `pytest -p tests.gpu.stand_in`.

Its tensors say that they are on `cuda:0`, but their memory is the host's and CPU kernels compute them. It refuses what
CUDA refuses: tensors on two devices in one operation, and a wait for the host while a graph is captured. It knows
nothing of streams, memory limits or CUDA's own rounding. It needs torch's CUDA build, and a process of its own.
"""

import contextlib
import ctypes
from pathlib import Path
from unittest import mock

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tests.gpu.stand_in.card import Card
from tests.gpu.stand_in.graph import Graph

HAS_PRIMARY_CONTEXT = 4
"""Its place among the virtual methods of ATen's CUDA hooks."""
_ALWAYS = ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: True)
_METHODS = (ctypes.c_void_p * 96)()


def pytest_configure(config):
    card, patches = Card(), contextlib.ExitStack()
    config.add_cleanup(patches.close)
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(..., device="cuda") reaches the card too
    on_host = torch.Tensor.__deepcopy__
    for patch in (
        mock.patch.multiple(torch.cuda, **_runtime(card)),
        mock.patch.object(torch.backends.cudnn, "version", return_value=0),
        mock.patch.object(
            torch.Tensor, "__deepcopy__", lambda it, memo: it.clone() if it.is_cuda else on_host(it, memo)
        ),
        _claimed_context(),
        torch.autograd.set_multithreading_enabled(False),
        sdpa_kernel(SDPBackend.MATH),
        card,
    ):
        patches.enter_context(patch)


def _runtime(card):
    def answer(value):
        return lambda *_, **__: value

    idle = ("_lazy_init", "empty_cache", "reset_peak_memory_stats", "graph_pool_handle")
    return dict.fromkeys(idle, answer(None)) | {
        "is_available": answer(True),
        "is_bf16_supported": answer(True),
        "device_count": answer(1),
        "current_device": answer(0),
        "get_device_name": answer("stand-in"),
        "max_memory_reserved": answer(2**20),
        "mem_get_info": answer((2**30, 2**30)),
        "Stream": answer(mock.Mock()),
        "current_stream": answer(mock.Mock()),
        "stream": answer(contextlib.nullcontext()),
        "Event": answer(mock.Mock(elapsed_time=answer(0.001))),
        "CUDAGraph": lambda: Graph(card),
        "is_current_stream_capturing": lambda: card.capturing is not None,
        "get_sync_debug_mode": lambda: card.sync_debug_mode,
        "set_sync_debug_mode": lambda mode: setattr(card, "sync_debug_mode", mode),
        "synchronize": lambda *_: card.wait("synchronize"),
        # A seed gives other numbers on a GPU than on a CPU.
        "manual_seed": lambda seed: card.random.manual_seed(seed + 1),
        "manual_seed_all": lambda seed: card.random.manual_seed(seed + 1),
        "get_rng_state": lambda *_: card.random.get_state(),
        "set_rng_state": lambda state, *_: card.random.set_state(state),
    }


@contextlib.contextmanager
def _claimed_context():
    """Autograd asks the driver in C++ before each backward pass, where Python cannot answer for it."""
    get_hooks = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))._ZN2at6detail12getCUDAHooksEv
    get_hooks.restype = ctypes.POINTER(ctypes.c_void_p)
    hooks = get_hooks()
    ctypes.memmove(_METHODS, hooks[0], ctypes.sizeof(_METHODS))
    _METHODS[HAS_PRIMARY_CONTEXT] = ctypes.cast(_ALWAYS, ctypes.c_void_p)
    real, hooks[0] = hooks[0], ctypes.addressof(_METHODS)
    try:
        yield
    finally:
        hooks[0] = real

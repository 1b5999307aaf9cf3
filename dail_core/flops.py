"""Counting a stage's arithmetic with the formulas of torch's FLOP counter, where a multiply-add is two.

Watching torch costs time for each operation, so work that repeats is watched once and then added by its number.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry


def _cubic(factor: float) -> Callable[..., float]:
    return lambda matrix, *_, **__: factor * matrix.numel() * min(matrix.shape[-2:])


def _substitution(factor: int, matrix: torch.Tensor, right: torch.Tensor) -> float:
    return factor * matrix.shape[-1] * right.numel()


def _convolution(inputs: torch.Tensor, weight: torch.Tensor, *_: Any, out_val: torch.Tensor) -> float:
    return 2 * out_val.numel() * weight[0].numel()


def _convolution_backward(
    gradient: torch.Tensor, inputs: torch.Tensor, weight: torch.Tensor, *rest: Any, **_: Any
) -> float:
    """torch's own formula forgets the groups."""
    is_transposed, wanted = rest[4], rest[7]
    return float(2 * (inputs if is_transposed else gradient).numel() * weight[0].numel() * sum(wanted[:2]))


def _attention(query: torch.Tensor, key: torch.Tensor, *_: Any, **__: Any) -> float:
    return 4 * query.numel() * key.shape[-2]


_aten = torch.ops.aten
# What torch's counter lacks. Those of decompositions are from Golub and Van Loan, Matrix Computations.
_FORMULAS: dict[Any, Callable[..., float]] = flop_registry | {
    _aten.mv: lambda matrix, *_, **__: 2 * matrix.numel(),
    _aten.addmm_: lambda total, left, right, **_: 2 * total.numel() * left.shape[1],
    _aten.linalg_cholesky_ex: _cubic(1 / 3),
    _aten.linalg_inv_ex: _cubic(2),
    _aten.linalg_qr: _cubic(4),
    _aten._linalg_eigh: _cubic(9),
    _aten._linalg_svd: _cubic(21),
    _aten._linalg_solve_ex: lambda matrix, right, **_: _cubic(2 / 3)(matrix) + _substitution(2, matrix, right),
    _aten.cholesky_solve: lambda right, matrix, *_, **__: _substitution(2, matrix, right),
    _aten.linalg_solve_triangular: lambda matrix, right, **_: _substitution(1, matrix, right),
    _aten.convolution_backward: _convolution_backward,
    _aten.cudnn_convolution_add_relu: _convolution,
    _aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    _aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda _, *rest, **__: 2.5 * _attention(*rest),
}


class Tally(TorchDispatchMode):
    """Counts what torch does while it is entered, and what is added."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.flops, self.is_watching = 0.0, False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled here. Guarding against it would import the compiler, and slow every operation."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        if formula := _FORMULAS.get(operation.overloadpacket):
            self.flops += formula(*args, **kwargs or {}, out_val=result)
        return result


_tally: ContextVar[Tally | None] = ContextVar("tally", default=None)


@contextlib.contextmanager
def apart() -> Iterator[Tally]:
    """Work inside counts towards a tally of its own, which starts without watching."""
    with watched(False):
        token = _tally.set(tally := Tally())
        try:
            yield tally
        finally:
            _tally.reset(token)


@contextlib.contextmanager
def watched(watch: bool = True) -> Iterator[None]:
    before = _watch(watch)
    try:
        yield
    finally:
        _watch(before)


@contextlib.contextmanager
def counted_as(flops: float) -> Iterator[None]:
    """Where work is being watched, this number stands in for what is done inside."""
    if (tally := _tally.get()) is None:
        yield
        return
    before = tally.flops
    yield
    tally.flops = before + flops * tally.is_watching


def add(flops: float) -> None:
    if tally := _tally.get():
        tally.flops += flops


def so_far() -> float:
    return tally.flops if (tally := _tally.get()) else 0.0


def _watch(watch: bool) -> bool:
    if (tally := _tally.get()) is None or tally.is_watching == watch:
        return watch
    tally.is_watching = watch
    mode: Any = tally
    mode.__enter__() if watch else mode.__exit__(None, None, None)
    return not watch

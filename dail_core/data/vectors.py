"""Ready-made feature vectors, which go wherever pixels do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dail_core.errors import BadInput

MAX_WIDTH = 16_384
MAX_VALUE = 1e15
"""The squares of greater ones overflow when they are summed."""

RowName = Callable[[int], str]
"""How messages call a row, given its place in the batch."""


def checked_vectors(rows: Any, name: RowName) -> NDArray[np.float32]:
    """From a matrix, a list of vectors or an Arrow array of lists."""
    matrix = rows if isinstance(rows, np.ndarray) and rows.ndim == 2 else _stacked(rows, name)
    if matrix.dtype.kind not in "biuf":
        raise BadInput(f"{name(0)} holds values of the type {matrix.dtype}. A feature vector holds only real numbers.")
    if not 2 <= matrix.shape[1] <= MAX_WIDTH:
        raise BadInput(f"{name(0)} has {matrix.shape[1]:,} features. Give from 2 to {MAX_WIDTH:,}.")
    with np.errstate(over="ignore"):
        vectors = np.ascontiguousarray(matrix, dtype=np.float32)
    if not (is_sound := np.abs(vectors) <= MAX_VALUE).all():
        row, column = np.argwhere(~is_sound)[0].tolist()
        raise BadInput(
            f"{name(row)} has {matrix[row, column]} as feature {column}. Features are finite, and at most "
            f"{MAX_VALUE:g} in size. Fill it in, or remove the row."
        )
    return vectors


def unlike_the_others(name: str, shape: tuple[int, ...], usual: tuple[int, ...]) -> BadInput:
    return BadInput(f"{name} is {kind_of(shape)}, but the first is {kind_of(usual)}. Make them all alike.")


def kind_of(shape: tuple[int, ...]) -> str:
    return f"a vector of {shape[0]:,} features" if len(shape) == 1 else "an image"


def _stacked(rows: Any, name: RowName) -> NDArray[Any]:
    is_arrow = isinstance(rows, pa.Array)
    if is_arrow:
        shapes = [(length or 0,) for length in rows.value_lengths().to_pylist()]
    else:
        shapes = [np.shape(row) or (0,) for row in rows]
    if (odd := next((row for row, shape in enumerate(shapes) if shape != shapes[0]), None)) is not None:
        raise unlike_the_others(name(odd), shapes[odd], shapes[0])
    return rows.flatten().to_numpy(zero_copy_only=False).reshape(len(rows), -1) if is_arrow else np.array(rows)

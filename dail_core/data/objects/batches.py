"""The rows of arrays, data sets and tables, a batch at a time. No library is imported to recognise its objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dail_core.data.columns import IMAGE_COLUMNS, VECTOR_COLUMNS, find_column
from dail_core.data.names import PARTS, some_of
from dail_core.errors import BadInput

ROWS_AT_ONCE = 256
IN_A_TUPLE = ("inputs", "label", "domain")
INPUT_COLUMNS = (*IMAGE_COLUMNS, *VECTOR_COLUMNS, "inputs", "pixel_values", "path", "file_name")

_FORMS = 'Give (inputs, labels), a data set, a table, or {"train": ..., "test": ...}.'


@dataclass(frozen=True)
class Batch:
    start: int
    inputs: Any
    """A matrix, or a sequence of images or vectors."""
    columns: dict[str, list[Any]] = field(default_factory=dict)
    part: str | None = None

    def row_name(self, place: int) -> str:
        return f"Row {self.start + place} of the {f'{self.part} ' if self.part else ''}data"


def batches_of(data: Any) -> Iterator[Batch]:
    if not (isinstance(data, Mapping) and data and all(str(name).lower() in PARTS for name in data)):
        return _batches(data)
    # The training part has every column that matters, so it goes first.
    parts = sorted(data, key=lambda part: PARTS[part.lower()] != "train")
    return (replace(batch, part=str(part)) for part in parts for batch in _batches(data[part]))


def _batches(data: Any) -> Iterator[Batch]:
    if hasattr(data, "features") and hasattr(data, "with_format") and hasattr(data, "__len__"):
        return _of_hugging_face(data)
    if isinstance(data, tuple) or _is_inputs_and_labels(data):
        if len(data) not in (2, 3) or any(isinstance(item, tuple) and len(item) in (2, 3) for item in data[:1]):
            raise BadInput(f"The data is a tuple of {len(data)}, but not of inputs and their labels. {_FORMS}")
        return _of_columns(dict(zip(IN_A_TUPLE, data, strict=False)))
    if isinstance(data, Mapping):
        return _of_columns({str(name): column for name, column in data.items()})
    if hasattr(data, "columns"):
        names = getattr(data, "column_names", data.columns)
        if _input_column(names := list(names)) or not all(_is_numeric(data[name]) for name in names):
            return _of_columns({str(name): data[name] for name in names})
    if hasattr(data, "shape"):
        return _of_columns({"inputs": data})
    if hasattr(data, "__len__") and hasattr(data, "__getitem__") and not isinstance(data, str | bytes | Path):
        return _of_data_set(data)
    remedy = "Give its .dataset." if hasattr(data, "dataset") else _FORMS
    raise BadInput(f"The data has the type {type(data).__name__}, which has no rows to count and look up. {remedy}")


def _is_inputs_and_labels(data: Any) -> bool:
    """A list that holds those, rather than two or three examples."""
    axes = [getattr(item, "ndim", 0) for item in data[:4]] if isinstance(data, list) else []
    return len(axes) in (2, 3) and axes[0] > axes[1] == 1


def _of_columns(columns: Mapping[str, Any], start: int = 0) -> Iterator[Batch]:
    if (inputs := _input_column(list(columns))) is None:
        raise BadInput(
            f"The data has no column of images or vectors. Its columns are {some_of(list(columns), limit=20)}. "
            "Call that one 'image' or 'features', or give (inputs, labels). Settings are the second argument."
        )
    arrays = {name: _sliceable(name, column) for name, column in columns.items()}
    lengths = {name: array.shape[0] if hasattr(array, "shape") else len(array) for name, array in arrays.items()}
    if odd := next((name for name, length in lengths.items() if length != lengths[inputs]), None):
        raise BadInput(
            f"The data has {lengths[inputs]:,} inputs, but {lengths[odd]:,} values of {odd!r}. Give one for each. "
            + _FORMS
        )
    for first in range(0, lengths[inputs], ROWS_AT_ONCE):
        rows = {name: plain(array[first : first + ROWS_AT_ONCE]) for name, array in arrays.items()}
        yield Batch(start + first, rows.pop(inputs), {name: _values(values) for name, values in rows.items()})


def _of_hugging_face(data: Any) -> Iterator[Batch]:
    names = {column: kind.names for column, kind in data.features.items() if hasattr(kind, "int2str")}
    for number, table in enumerate(data.with_format("arrow").iter(ROWS_AT_ONCE)):
        for batch in _of_columns({name: table[name] for name in table.column_names}, number * ROWS_AT_ONCE):
            yield _with_names(batch, names)


def _of_data_set(data: Any) -> Iterator[Batch]:
    """torch's kind, or a list."""
    places, whole = range(len(data)), data
    while _reads_as(whole, "Subset"):
        places, whole = [int(whole.indices[place]) for place in places], whole.dataset  # type: ignore[assignment]
    # An ImageFolder's files are smaller than their pixels, and give the same run as the folder.
    has_files = _reads_as(whole, "DatasetFolder") and _is_untransformed(whole)
    for first in range(0, len(places), ROWS_AT_ONCE):
        items = [(whole.samples if has_files else whole)[place] for place in places[first : first + ROWS_AT_ONCE]]
        rows = [_as_row(item) for item in items]
        for batch in _of_columns({name: [row.get(name) for row in rows] for name in rows[0]}, first):
            yield _with_names(batch, {"label": whole.classes} if _names_its_labels(whole) else {})


def _reads_as(data: Any, kind: str) -> bool:
    """Whether that class of torch's makes the items. A user's own may relabel or change them, so it must be asked."""
    read = type(data).__getitem__
    return getattr(read, "__module__", "").startswith("torch") and read.__qualname__ == f"{kind}.__getitem__"


def _is_untransformed(data: Any) -> bool:
    loader = getattr(getattr(data, "loader", None), "__name__", "")
    return loader == "default_loader" and data.transform is None and data.target_transform is None


def _names_its_labels(data: Any) -> bool:
    """A user's subclass of torchvision's inherits its names, but may number the labels anew."""
    inherits = any(
        kind.__module__.startswith("torchvision.") and kind.__name__ != "VisionDataset" for kind in type(data).__mro__
    )
    may_relabel = getattr(data, "target_transform", None) or (
        inherits and not type(data).__getitem__.__module__.startswith("torch")
    )
    return isinstance(getattr(data, "classes", None), list | tuple) and not may_relabel


def _as_row(item: Any) -> Mapping[str, Any]:
    if isinstance(item, Mapping) and "bytes" not in item:
        return item
    if isinstance(item, tuple) or (isinstance(item, list) and item and np.ndim(plain(item[0])) > np.ndim(item[-1])):
        return dict(zip(IN_A_TUPLE, item, strict=False))
    return {"inputs": item}


def _with_names(batch: Batch, names: Mapping[str, Sequence[Any]]) -> Batch:
    """In place of numbers, unless two would share a name. Hugging Face marks a missing label with -1."""
    named = {}
    for column in names.keys() & batch.columns.keys():
        if len({*map(str, names[column])}) == len(names[column]):
            known = dict(chain(enumerate(map(str, names[column])), [(-1, None)]))
            named[column] = [known.get(it, it) if isinstance(it, int) else it for it in batch.columns[column]]
    return replace(batch, columns=batch.columns | named)


def _input_column(names: Sequence[Any]) -> str | None:
    return find_column(list(map(str, names)), INPUT_COLUMNS, "The data")


def _is_numeric(column: Any) -> bool:
    return np.asarray(column[:1]).dtype.kind in "biuf"


def _sliceable(name: str, column: Any) -> Any:
    if hasattr(column, "columns"):  # a table with a column for each feature
        return np.asarray(column)
    if hasattr(column, "iloc"):
        return column.to_numpy(object, na_value=None)
    if isinstance(column, np.ma.MaskedArray) and column.dtype.kind in "biuf" and np.ma.is_masked(column):
        return column.astype(float).filled(np.nan)
    if isinstance(column, np.ndarray):
        return np.asarray(column)
    if hasattr(column, "to_dense"):
        return column.to_dense()
    if hasattr(column, "tocsr"):
        return column.tocsr()
    if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0:
        raise BadInput(f"The data has one {type(column).__name__} as {name!r}, not a value for each row. {_FORMS}")
    if any(kind.__name__ == "Dataset" for kind in type(column).__mro__):
        raise BadInput(f"The data has a {type(column).__name__} as {name!r}. {_FORMS}")
    return column


def _values(rows: Any) -> list[Any]:
    if isinstance(rows, pa.Array):
        return rows.to_pylist()
    if isinstance(rows, np.ndarray) and rows.dtype.kind not in "OM":
        rows = np.char.decode(rows, errors="backslashreplace") if rows.dtype.kind == "S" else rows
        return list(rows.reshape(-1).tolist() if rows.size == len(rows) else rows.tolist())
    return [it.item() if getattr(it, "size", 0) == 1 and it.dtype.kind != "M" else it for it in map(plain, rows)]


def plain(values: Any) -> Any:
    """Tensors and sparse matrices become NumPy's arrays, and Arrow's lose their chunks and extension types."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values, pa.FixedShapeTensorArray):
        return values.to_numpy_ndarray()
    if isinstance(values, pa.ExtensionArray):
        return values.storage
    if hasattr(values, "detach"):
        return (values.float() if values.is_floating_point() else values).numpy(force=True)
    return values.toarray() if hasattr(values, "toarray") else values

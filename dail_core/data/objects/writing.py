"""Labelled data in memory as a Parquet file in the machine's cache, named after its content."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dail_core.data.columns import CLASS_COLUMNS, PART_COLUMNS
from dail_core.data.objects.batches import Batch, batches_of
from dail_core.data.objects.contents import contents_of
from dail_core.data.spreadsheet import column_key
from dail_core.data.vectors import unlike_the_others
from dail_core.errors import BadInput, DailError
from dail_core.machine_cache import cache_folder
from dail_core.progress import Watch

_NAME_LENGTH = 16
_USUAL_NAMES = {"labels": "label", "target": "label", "targets": "label", "domains": "domain"}


def written(data: Any) -> Path:
    tables, folder = _tables(data), cache_folder() / "objects"
    if (first := next(tables, None)) is None:
        raise BadInput("The data has no rows. Give some.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder)
    except OSError as error:
        raise DailError(f"The data cannot be written to {folder}: {error}. DAIL_CACHE can name another.") from None
    with scratch, Watch(None, "reading") as watch:
        draft = Path(scratch.name) / "draft"
        with pq.ParquetWriter(draft, first.schema, compression="none", use_dictionary=False) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                watch.advance(len(table))
        content = _digest(draft)
        path = folder / f"{'vectors' if 'features' in first.column_names else 'images'}-{content}.parquet"
        # Left as it is, the file keeps its decoded copy valid.
        return path if path.exists() and _digest(path) == content else draft.replace(path)


def _tables(data: Any) -> Iterator[pa.Table]:
    """With the first batch's columns, and all but the inputs as text."""
    names, usual = None, None
    for batch in batches_of(data):
        contents, columns = contents_of(batch), _text_columns(batch)
        shape = contents.shape[1:] if isinstance(contents, np.ndarray) else ()
        if names is None:
            names, usual = list(columns), shape
            if not set(names) - {"split"}:
                raise BadInput("The data has no labels. Give (inputs, labels), or a table with a column 'label'.")
        if shape != usual:
            raise unlike_the_others(batch.row_name(0), shape, usual or ())
        inputs: dict[str, Any] = (
            {"features": pa.FixedSizeListArray.from_arrays(pa.array(contents.reshape(-1)), shape[0])}
            if isinstance(contents, np.ndarray)
            else {"image": pa.array(contents, pa.large_binary())}
        )
        missing = [None] * len(contents)
        yield pa.table(inputs | {name: pa.array(columns.get(name, missing), pa.string()) for name in names})


def _text_columns(batch: Batch) -> dict[str, Sequence[str | None]]:
    columns: dict[str, Sequence[str | None]] = {}
    for given, values in batch.columns.items():
        usual = _USUAL_NAMES.get(column_key(given), given)
        name = given if usual in map(column_key, batch.columns) else usual
        if column_key(name) in ("image", "img", "features") or (batch.part and column_key(name) in PART_COLUMNS):
            continue
        if column_key(name) in (*CLASS_COLUMNS, "domain"):
            _check_names(batch, name, values)
        if not any(map(_is_several, values)):
            columns[name] = list(map(_text, values))
    return columns | ({"split": [batch.part] * len(batch.inputs)} if batch.part else {})


def _check_names(batch: Batch, column: str, values: Sequence[Any]) -> None:
    for place, value in enumerate(values):
        if _is_several(value) or (isinstance(value, float) and value == value and not value.is_integer()):
            raise BadInput(
                f"{batch.row_name(place)} has {str(value)[:50]} as its {column}. Give one name or whole number for "
                f"each row{', as argmax(axis=1) does for one-hot labels' * _is_several(value)}."
            )


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple | dict | bytes | np.ndarray)


def _text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_NAME_LENGTH]

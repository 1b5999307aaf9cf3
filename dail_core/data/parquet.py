"""Parquet sets of images or vectors in the Hugging Face layout: `train*` and `test*`, a folder for each domain."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dail_core.data.columns import (
    IMAGE_COLUMNS,
    VECTOR_COLUMNS,
    check_sessions,
    choose_columns,
    find_column,
    make_listing,
    parts_among,
    require_column,
)
from dail_core.data.disguised_parts import check_domains
from dail_core.data.listing import Content, Listing
from dail_core.data.names import SESSION_WORDS, Part, in_order_of_time
from dail_core.data.parts import Parts
from dail_core.data.spreadsheet import column_key
from dail_core.data.table_places import table_places
from dail_core.data.vectors import checked_vectors
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

ROWS_AT_ONCE = 256


def count_images(path: Path) -> int:
    with _opened(path) as file:
        return file.metadata.num_rows if find_column(file.schema_arrow.names, IMAGE_COLUMNS, path) else 0


def read_parquet(root: Path, paths: Sequence[Path], settings: DataSettings, parts: Parts) -> Listing:
    """`root` is the folder that holds the files, or the one file."""
    places = table_places(root, paths, parts)
    listing = Listing.join([_read_file(path, *place, settings, parts) for path, place in places.items()])
    check_sessions(listing.entries)
    folders = {domain for domain, part in places.values() if part in ("train", None)}
    if in_order_of_time(folders, SESSION_WORDS) and all(not e.session and e.domain in folders for e in listing.entries):
        return replace(listing, entries=[entry._replace(session=entry.domain) for entry in listing.entries])
    if all(entry.domain in folders for entry in listing.entries):
        return replace(listing, notes=check_domains(listing.entries, parts))
    return listing


def _read_file(path: Path, domain: str, part: Part | None, settings: DataSettings, parts: Parts) -> Listing:
    with _opened(path) as file:
        schema = file.schema_arrow
        remedy = "Store each image file's bytes under 'image', or each feature vector under 'features'."
        image_column = require_column(schema.names, (*IMAGE_COLUMNS, *VECTOR_COLUMNS), path, remedy)
        has_vectors = column_key(image_column) in VECTOR_COLUMNS
        columns = choose_columns(schema.names, settings, path)
        others = [] if part or "part" in columns else [it.name for it in schema if _may_hold_parts(it)]
        others = [name for name in others if name not in columns.values() and schema.names.count(name) == 1]
        table = file.read(columns=list(dict.fromkeys([*columns.values(), *others])))
        paths = _stored_paths(file, image_column) or [None] * len(table)
    unnamed = "the vector" if has_vectors else "the image"
    names = [f"{stored or unnamed} ({path}, row {row})" for row, stored in enumerate(paths, start=1)]
    if several := [name for name in columns.values() if pa.types.is_nested(schema.field(name).type)]:
        raise BadInput(
            f"The column {several[0]!r} of {path} holds several values for an image. Name one with a single value."
        )
    values = {role: _texts(table[column].to_pylist(), _label_names(schema, column)) for role, column in columns.items()}
    values |= parts_among((name, _texts(table[name].to_pylist(), None)) for name in others)
    contents = _vectors(path, image_column, names) if has_vectors else _contents(path, image_column)
    return make_listing(names, contents, values, parts, domain, part)


def _may_hold_parts(field: "pa.Field[Any]") -> bool:
    return ("string" in str(field.type) and not pa.types.is_nested(field.type)) or field.name.lower().startswith("is_")


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise BadInput(f"{path} is not a readable Parquet file. Copy it again, or remove it. ({error})") from None


def _stored_paths(file: pq.ParquetFile, column: str) -> list[str | None]:
    kind = file.schema_arrow.field(column).type
    if not pa.types.is_struct(kind) or kind.get_field_index("path") < 0:
        return []
    return [image and image["path"] for image in file.read(columns=[f"{column}.path"])[column].to_pylist()]


def _label_names(schema: pa.Schema, column: str) -> list[str] | None:
    """The names that Hugging Face keeps beside a column of integer labels."""
    try:
        return list(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"][column]["names"])
    except (KeyError, TypeError, ValueError):
        return None


def _texts(values: list[Any], names: list[str] | None) -> list[str]:
    # Hugging Face marks an unlabelled image with -1, and pandas a missing value with NaN.
    known = {str(number): str(name) for number, name in enumerate(names or [])}
    return [
        ""
        if value is None or value != value
        else known.get(str(value).removesuffix(".0"), "")
        if known
        else str(value).strip()
        for value in values
    ]


def _vectors(path: Path, column: str, names: Sequence[str]) -> Iterator[Content]:
    with _opened(path) as file:
        for number, batch in enumerate(file.iter_batches(batch_size=ROWS_AT_ONCE, columns=[column])):
            rows = getattr(batch[column], "storage", batch[column])
            if not hasattr(rows, "value_lengths"):
                raise BadInput(f"The column {column!r} of {path} does not hold lists. Store a vector in each row.")
            yield from checked_vectors(rows, names[number * ROWS_AT_ONCE : (number + 1) * ROWS_AT_ONCE].__getitem__)


def _contents(path: Path, column: str) -> Iterator[Content]:
    with _opened(path) as file:
        for batch in file.iter_batches(batch_size=ROWS_AT_ONCE, columns=[column]):
            for image in batch[column].to_pylist():
                content = image.get("bytes") if isinstance(image, dict) else image
                if not isinstance(content, bytes) and image is not None:
                    raise BadInput(
                        f"The column {column!r} of {path} does not hold the bytes of image files. "
                        "Store them there, or list the files in a CSV manifest."
                    )
                yield content or b""

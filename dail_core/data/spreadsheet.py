"""Tables of text: CSV files as spreadsheets save them, and JSON Lines."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dail_core.data.paths import read_text
from dail_core.errors import BadInput

ROWS_TO_FIND_HEADER = 20


class NoHeader(BadInput):
    """The file is not the kind of table that was asked for."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: dict[int, list[str]]
    """By line number. Each is as long as the header, and none is blank."""


def column_key(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def read_sheet(path: Path, landmarks: Collection[str]) -> Sheet:
    """The header is the first row that has one of the `landmarks` as a column, and it decides the delimiter."""
    text = read_text(path)
    if path.suffix.lower() == ".jsonl":
        return _json_lines(text, path)
    try:
        for delimiter in ",;\t":
            rows = _rows(text, delimiter)
            for _, header in islice(rows, ROWS_TO_FIND_HEADER):
                if sum(map(bool, header)) > 1 and any(column_key(cell) in landmarks for cell in header):
                    return Sheet(header, {line: _fit(row, len(header), f"{path}, line {line}") for line, row in rows})
    except csv.Error as error:
        raise BadInput(f"{path} is not a CSV file: {error}. Look for a quote that is never closed.") from None
    raise NoHeader(
        f"{path} has no header: a row of column names, one of which is {' or '.join(landmarks)}. "
        "Add one, with commas, semicolons or tabs between the columns."
    )


def _json_lines(text: str, path: Path) -> Sheet:
    records = {}
    for line, written in enumerate(text.split("\n"), start=1):
        if written.strip():
            try:
                record = {
                    key: "" if value is None else str(value).strip() for key, value in json.loads(written).items()
                }
                "".join([*record, *record.values()]).encode()
            except (ValueError, AttributeError, RecursionError):
                raise BadInput(f"{path}, line {line} is not a JSON object. Write one for each image.") from None
            records[line] = record
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    return Sheet(header, {line: [record.get(key, "") for key in header] for line, record in records.items()})


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _fit(row: list[str], width: int, where: str) -> list[str]:
    if any(row[width:]):
        raise BadInput(f"{where} has more cells than the header. Put quotes around a value that holds the delimiter.")
    if any("\n" in cell for cell in row) and len(row) < width:
        raise BadInput(f"{where} ends a cell that runs over several lines. Look for a quote that is never closed.")
    return row[:width] + [""] * (width - len(row))

"""Tables as Markdown, CSV and LaTeX. Users' text is never read as markup or as a formula."""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len

from dail_analysis.latex import latex
from dail_analysis.sheet import Lines, Record, Row, Sheet
from dail_core.errors import BadInput
from dail_core.text import padded

# An underscore between letters or digits is no markup, and setting names read better without the backslash.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")


def markdown(table: Sheet) -> Lines:
    """It is read in terminals too, so it has emphasis only where a key depends on it."""

    def cell(row: Row, column: int, text: str) -> str:
        if isinstance(row.cells[column], str):
            return _escape(text)
        stars = "" if not table.key else "**" if column in row.best else "*" if column in row.like_best else ""
        return f"{stars}{text}{stars}"

    header = [_escape(column.title) for column in table.columns]
    body = [[cell(row, *it) for it in enumerate(texts)] for row, texts in zip(table.rows, table.texts, strict=True)]
    header, *body = padded([header, *body], right=table.numeric, narrowest=3)

    def line(texts: Sequence[str]) -> str:
        return f"| {' | '.join(texts)} |\n"

    rule = ["-" * (cell_len(it) - 1) + (":" if right else "-") for it, right in zip(header, table.numeric, strict=True)]
    above = "".join(f"{_escape(text)}\n\n" for text in (table.title, f"{table.scope} {table.units}".strip()) if text)
    below = "".join(f"\n{_escape(text)}\n" for text in (table.key, *table.warnings, *table.notes) if text)
    return Lines(f"### {above}{line(header)}{line(rule)}", list(map(line, body)), below, _escape(table.scope))


@functools.lru_cache(4096)
def _escape(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.splitlines()))


def comma_separated(table: Sheet) -> Lines:
    return _csv_lines(table.records())


FORMATS: dict[str, Callable[[Sheet], Lines]] = {"md": markdown, "csv": comma_separated, "latex": latex}


def render(tables: Sequence[Sheet], format: str) -> str:
    if format not in FORMATS:
        raise BadInput(f"format = {format!r}: choose from {', '.join(FORMATS)}.")
    if format == "csv" and len(tables) > 1:
        # One header keeps the output a CSV file; a first column says which table a row is from.
        return str(_csv_lines([{"table": table.title, **record} for table in tables for record in table.records()]))
    return "\n".join(str(FORMATS[format](table)) for table in tables)


def _csv_lines(records: Sequence[Record]) -> Lines:
    names = list(dict.fromkeys(name for record in records for name in record))
    return Lines(_csv_line(names), [_csv_line(map(record.get, names)) for record in records])


def _csv_line(cells: Iterable[float | str | None]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_csv_cell, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _csv_cell(cell: float | str | None) -> float | str | None:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"  # a spreadsheet would run it as a formula
    return f"{cell:.10g}" if isinstance(cell, float) else cell

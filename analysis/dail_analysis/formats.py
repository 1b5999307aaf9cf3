"""Tables as Markdown, CSV and LaTeX. Users' text is never read as markup or as a formula."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from dail_analysis.tables import Table
from dail_core.errors import BadInput


class Lines(NamedTuple):
    """A table in pieces, so that the report can export just the rows that a reader has filtered and sorted."""

    head: str
    rows: list[str]
    foot: str = ""

    def __str__(self) -> str:
        return self.head + "".join(self.rows) + self.foot


# An underscore between letters or digits is no markup, and setting names read better without the backslash.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"δ": r"$\delta$", "β": r"$\beta$", "η": r"$\eta$", "λ": r"$\lambda$", "κ": r"$\kappa$"}
    | {"±": r"$\pm$", "−": "$-$", "≈": r"$\approx$", "×": r"$\times$"}
)


def markdown(table: Table) -> Lines:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.splitlines()))

    header, *body = _texts(table, escape, escape_numbers=False)
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    numeric = numeric_columns(table)

    def line(texts: Sequence[str]) -> str:
        cells = (t.rjust(w) if right else t.ljust(w) for t, w, right in zip(texts, widths, numeric, strict=True))
        return f"| {' | '.join(cells)} |\n"

    rule = ["-" * (width - 1) + (":" if right else "-") for width, right in zip(widths, numeric, strict=True)]
    head = f"### {escape(table.caption)}\n\n{line(header)}{line(rule)}"
    return Lines(head, list(map(line, body)), "".join(f"\n{escape(note)}\n" for note in table.notes))


def latex(table: Table) -> Lines:
    def escape(text: str) -> str:
        return text.translate(_LATEX)

    header, *body = _texts(table, escape, escape_numbers=True)
    for row, texts in zip(table.rows, body, strict=True):
        for column in row.best:
            texts[column] = rf"\textbf{{{texts[column]}}}"
    header_line, *lines = (f"{' & '.join(texts)} \\\\\n" for texts in (header, *body))
    caption = escape(" ".join([f"{table.caption}.", *table.notes]))
    alignment = "".join("r" if right else "l" for right in numeric_columns(table))
    head = (
        f"% Needs \\usepackage{{booktabs}}\n\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n"
        f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{header_line}\\midrule\n"
    )
    return Lines(head, lines, "\\bottomrule\n\\end{tabular}\n\\end{table}\n")


def comma_separated(table: Table) -> Lines:
    return _csv_lines(table.records())


FORMATS: dict[str, Callable[[Table], Lines]] = {"md": markdown, "csv": comma_separated, "latex": latex}


def render(tables: Sequence[Table], format: str) -> str:
    if format not in FORMATS:
        raise BadInput(f"format = {format!r}: choose from {', '.join(FORMATS)}.")
    if format == "csv" and len(tables) > 1:
        # One header keeps the output a CSV file; a first column says which table a row is from.
        return str(_csv_lines([{"table": table.title, **record} for table in tables for record in table.records()]))
    return "\n".join(str(FORMATS[format](table)) for table in tables)


def numeric_columns(table: Table) -> list[bool]:
    return [not any(isinstance(row.cells[i], str) for row in table.rows) for i in range(len(table.columns))]


def _texts(table: Table, escape: Callable[[str], str], *, escape_numbers: bool) -> list[list[str]]:
    body = [
        [
            escape(column.text(cell)) if escape_numbers or isinstance(cell, str) else column.text(cell)
            for column, cell in zip(table.columns, row.cells, strict=True)
        ]
        for row in table.rows
    ]
    return [[escape(column.name) for column in table.columns], *body]


def _csv_lines(records: Sequence[dict[str, float | str | None]]) -> Lines:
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

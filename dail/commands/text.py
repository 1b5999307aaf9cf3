"""Rows as aligned plain text."""

from collections.abc import Mapping, Sequence


def columns(rows: Sequence[Mapping[str, object]]) -> str:
    """One column for each name that has a value in some row. Names keep the order that they have within rows."""
    names: list[str] = []
    for row in rows:
        place = 0
        for name in row:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    names = [name for name in names if any(row.get(name) is not None for row in rows)]
    lines = [names, *([_cell(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def percent(accuracy: float | None) -> str | None:
    return None if accuracy is None else f"{accuracy:.2f}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)

"""Rows as aligned plain text."""

from collections.abc import Mapping, Sequence

from dail_core.text import padded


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
    return "\n".join(aligned([names, *([row.get(name) for name in names] for row in rows)]))


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    return ["  ".join(row).rstrip() for row in padded([[printable(_cell(value)) for value in row] for row in rows])]


def printable(line: str) -> str:
    """Names may hold control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)


def work_done(images: int, seconds: float) -> str:
    """A closed-form learner passes no image through training."""
    return f"{f'trained {images:,} images' if images else 'learnt'} in {seconds:.1f} s"


def percent(accuracy: float | None) -> str | None:
    return None if accuracy is None else f"{accuracy:.2f}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)

"""Text for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len


def padded(rows: Sequence[Sequence[str]], *, right: Sequence[bool] = (), narrowest: int = 0) -> list[list[str]]:
    """Each cell as wide on the screen as its column's widest. `right` says which columns are aligned on the right."""
    widths = [max(narrowest, *map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if right and right[column] else cell + gap

    return [[pad(*cell) for cell in enumerate(row)] for row in rows]

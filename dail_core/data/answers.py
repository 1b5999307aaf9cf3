"""The classes of test images that lie in one heap, from a text file such as TinyImageNet's `val_annotations.txt`."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from dail_core.data.columns import CLASS_COLUMNS
from dail_core.data.names import likeness
from dail_core.data.parts import guess_part
from dail_core.data.paths import read_text
from dail_core.data.spreadsheet import column_key
from dail_core.errors import BadInput


def find_answers(
    images: Sequence[Path], texts: Sequence[Path], classes: Collection[str]
) -> tuple[dict[Path, str], list[Path]]:
    """A file counts if it gives every image of a folder one of the training classes. Returns those files too."""
    heaps: dict[Path, list[Path]] = defaultdict(list)
    for image in images:
        heaps[image.parent].append(image)
    known = {likeness(name): name for name in classes}
    answers: dict[Path, str] = {}
    used = []
    for folder, heap in heaps.items():
        for path in filter(lambda path: _speaks_of(path, folder), texts):
            given = _classes_in(path)
            found = [known.get(likeness(given.get(image.name) or given.get(image.stem, ""))) for image in heap]
            if all(found):
                answers |= zip(heap, filter(None, found), strict=True)
                used.append(path)
                break
    return answers, used


def _speaks_of(path: Path, folder: Path) -> bool:
    """Parts often number their images alike, so the file must lie in the part's folder or carry its name."""
    guess = guess_part(path.stem)
    for above in (folder, folder.parent):
        if (its := guess_part(above.name)) and (path.is_relative_to(above) or (guess and guess.part == its.part)):
            return True
    return False


def rows_of(path: Path) -> list[list[str]]:
    """The cells of a text file whose form is not known. One that is not text has none."""
    try:
        lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    except BadInput:
        return []
    return [[cell.strip('" ') for cell in re.split(r"[,;\t]" if re.search(r"[,;\t]", x) else " +", x)] for x in lines]


def _classes_in(path: Path) -> dict[str, str]:
    """By each file name in a row: the cell under a class column or, without such a header, the second one."""
    rows = rows_of(path)
    named = [place for place, cell in enumerate(rows[0] if rows else ()) if column_key(cell) in CLASS_COLUMNS]
    if not named:
        has_header = rows and not re.search(r"[\d.]", rows[0][0])
        return {} if has_header else {Path(row[0]).name: row[1] for row in rows if len(row) > 1}
    rows = [row for row in rows if len(row) > named[0]]
    return {Path(cell).name: row[named[0]] for row in rows for cell in (row[0], *(c for c in row if "." in c))}

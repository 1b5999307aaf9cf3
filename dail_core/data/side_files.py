"""Text files beside class folders that say which images are for training and which for testing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dail_core.data.answers import rows_of
from dail_core.data.listing import Listing
from dail_core.data.names import PARTS, Part, clean, some_of
from dail_core.data.parts import Parts, guess_part
from dail_core.errors import BadInput

_Row = tuple[Sequence[str], Part]
"""Cells, of which one may name an image, and that image's part."""

_HEAD_BYTES = 4096


def with_listed_parts(listing: Listing, texts: Sequence[Path], parts: Parts) -> tuple[Listing, list[Path]]:
    """For image files that no folder divides. Also returns those of the `texts` that divide them."""
    if not texts or any(entry.part != "train" for entry in listing.entries):
        return listing, []
    chosen = [path for path in texts if parts.declared(path.stem) in ("train", "test", "val")]
    rows = {path: found for path in chosen or texts if (found := list(_rows_with_parts(path, parts)))}
    by_ending = _by_ending(listing) if rows else {}
    said: dict[int, tuple[Part, Path]] = {}
    for path, its_rows in rows.items():
        for cells, part in its_rows:
            if (image := _image_in(cells, by_ending)) is not None:
                other_part, other = said.setdefault(image, (part, path))
                if other_part != part and "test" in (part, other_part):
                    raise BadInput(
                        f"{other} and {path} put {listing.entries[image].name} into different parts. Name the files "
                        'that count, as in data.parts = ["train1=train", "test1=test"], or give only the images\' '
                        "folder as the source."
                    )
                # `trainval` also lists the validation images.
                if part == "val":
                    said[image] = part, path
    kinds = {part for part, _ in said.values()}
    if not chosen and (len(kinds) < 2 or "train" not in kinds):
        return listing, []

    used = sorted({path for _, path in said.values()})
    entries = [entry._replace(part=said[row][0]) if row in said else entry for row, entry in enumerate(listing.entries)]
    listed = {entries[row].domain for row, (part, _) in said.items() if part == "train"}
    kept = [row in said or entry.domain not in listed for row, entry in enumerate(entries)]
    note = f"The parts come from {some_of([path.name for path in used], ' and ')}."
    if not all(kept):
        note += f" {kept.count(False):,} images that are not listed there are left out."
    divided = replace(listing, entries=entries, notes=(*listing.notes, note)).keep(kept)
    return replace(divided, contents=list(divided.contents)), [*used, *filter(None, map(_numbered_images, used))]


def _rows_with_parts(path: Path, parts: Parts) -> Iterator[_Row]:
    role, guess = parts.declared(path.stem), guess_part(path.stem)
    if role in ("unused", "plain"):
        return
    if index := _numbered_images(path):
        images = {row[0]: row[1:] for row in rows_of(index)}
        yield from ((images.get(row[0], ()), "train" if row[-1] == "1" else "test") for row in rows_of(path))
    elif (named := role or (guess and guess.part)) or _mentions_a_part(path):
        for row in rows_of(path):
            written = {PARTS[cell.lower()] for cell in row if cell.lower() in PARTS and not _is_class(cell, row)}
            if part := (written.pop() if len(written) == 1 else named):
                yield row, part


def _numbered_images(path: Path) -> Path | None:
    """CUB-200 and NABirds number their images in one file, and mark the training images with 1 in another."""
    index = path.with_name("images.txt")
    return index if path.name == "train_test_split.txt" and index.is_file() else None


def _mentions_a_part(path: Path) -> bool:
    """Spares reading prose, and all of a large table of something else."""
    if path.suffix.lower() == ".txt" and "split" not in path.stem.lower():
        return False
    try:
        with path.open("rb") as file:
            return bool(re.search(rb"train|test|val", file.read(_HEAD_BYTES), re.IGNORECASE))
    except OSError:
        return False


def _is_class(cell: str, row: Sequence[str]) -> bool:
    return any(other.replace("\\", "/").split("/")[-2:-1] == [cell] for other in row)


def _by_ending(listing: Listing) -> dict[str, list[int]]:
    """Each image under its name, with up to three of the folders above it, with and without its suffix."""
    found: dict[str, list[int]] = defaultdict(list)
    for row, entry in enumerate(listing.entries):
        path = Path(clean(entry.name))
        for name in (path.name, path.stem):
            for depth in range(4):
                found["/".join([*path.parts[-1 - depth : -1], name])].append(row)
    return found


def _image_in(cells: Sequence[str], by_ending: dict[str, list[int]]) -> int | None:
    """A bare number among other cells may be the row's or a label, so it names no image."""
    # A path may hold the spaces that also part the cells.
    texts = [*cells, *(" ".join(some) for some in (cells, cells[1:], cells[:-1]))]
    for cell in sorted((text for text in texts if not text.isdecimal() or len(cells) == 1), key=len, reverse=True):
        names = clean(cell).replace("\\", "/").split("/")[-4:]
        for start in range(max(1, len(names) - 1)):
            if len(rows := by_ending.get("/".join(names[start:]), [])) == 1:
                return rows[0]
    return None

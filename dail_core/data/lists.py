"""Lists in DomainNet's form: `clipart_train.txt`, whose lines read `clipart/class/image.jpg 17`."""

import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dail_core.data.archives import ZIP_ERRORS
from dail_core.data.folders import folder_places, parts_by_folder
from dail_core.data.images import NO_DOMAIN
from dail_core.data.listing import Content, Entry, Listing
from dail_core.data.locate import locate
from dail_core.data.names import PARTS, Part, clean
from dail_core.data.parts import Levels, Parts
from dail_core.data.paths import read_text, written_path
from dail_core.errors import BadInput

LIST_NAME = re.compile(rf"(?:(?P<domain>.+)[-_])?(?P<part>{'|'.join(PARTS)})(?:_labels|_list)?\.txt", re.IGNORECASE)

_LABEL = re.compile(r"-1|\d{1,9}")


class _Line(NamedTuple):
    number: int
    path: str
    label: str

    @property
    def folders(self) -> Levels:
        return tuple(name for name in self.path.split("/")[:-1] if name != ".")


def lists_among(files: Sequence[Path], root: Path) -> list[Path]:
    """A lone `requirements-dev.txt` does not make a folder one of lists."""
    named = {path: name for path in files if (name := LIST_NAME.fullmatch(path.name))}
    near = {path: name["part"].lower() for path, name in named.items() if len(path.parts) - len(root.parts) <= 3}
    return list(near) if any(word.startswith(("train", "test")) for word in near.values()) else []


def read_lists(paths: Sequence[Path], parts: Parts | None = None, root: Path | None = None) -> Listing:
    """Images that are not where a list says are looked for below `root`."""
    parts = parts or Parts()
    lines = {path: _read_lines(path) for path in paths}
    # Lists that number their classes differently still agree on the folders' names.
    by_folder = all(map(_folders_are_classes, lines.values()))
    names = {path: LIST_NAME.fullmatch(path.name) for path in paths}
    unnamed = {line.folders for path, name in names.items() if not (name and name["domain"]) for line in lines[path]}
    places = folder_places(unnamed, root or paths[0].parent, parts)
    entries: list[Entry] = []
    contents: list[Content] = []
    for path, name in names.items():
        # A list that is the whole source is no part of it, whatever its name.
        part = PARTS[name["part"].lower()] if name and (root or len(paths) > 1) else None
        its_parts = (
            [part] * len(lines[path]) if part else parts_by_folder([x.folders for x in lines[path]], places, parts)
        )
        found = _contents(path, lines[path], part, root or path.parent)
        for line, its_part, content in zip(lines[path], its_parts, found, strict=True):
            above = places[line.folders].names[:-1] if by_folder and line.folders in places else ()
            domain = (name and name["domain"]) or (above[-1] if above else NO_DOMAIN)
            if its_part != "unused" and parts.in_use(line.folders):
                class_name = line.folders[-1] if by_folder else line.label
                entries.append(
                    Entry(f"{line.path} ({path}, line {line.number})", class_name, domain, its_part, file=str(content))
                )
                contents.append(content)
    return Listing(entries, contents)


def _read_lines(path: Path) -> list[_Line]:
    """A list without any numbers, as Food-101 has them, takes each image's folder for its label."""
    texts = {number: text.strip() for number, text in enumerate(read_text(path).split("\n"), start=1) if text.strip()}
    if not texts:
        raise BadInput(f"{path} lists no images. Add lines such as `photo/dog/1.jpg 0`, or remove it.")
    cells = {number: text.rsplit(maxsplit=1) for number, text in texts.items()}
    numbered = {number for number, row in cells.items() if len(row) == 2 and _LABEL.fullmatch(row[1])}
    lines = []
    for number, text in texts.items():
        line = _Line(number, (cells[number][0] if numbered else text).strip('"').replace("\\", "/"), "")
        if number not in numbered and (numbered or not line.folders):
            raise BadInput(f"{path}, line {number}: {text[:200]!r} should be an image's path, a space and a number.")
        lines.append(line._replace(label=str(int(cells[number][1])) if numbered else line.folders[-1]))
    return lines


def _folders_are_classes(lines: Sequence[_Line]) -> bool:
    pairs = {("".join(line.folders[-1:]), line.label) for line in lines}
    folders = {clean(folder) for folder, _ in pairs}
    return all(folders) and len(folders) == len({label for _, label in pairs}) == len({(clean(f), n) for f, n in pairs})


def _contents(path: Path, lines: Sequence[_Line], part: Part | None, root: Path) -> Sequence[Content]:
    """Finds the images beside the list, in MNIST-M's folder of the list's name, above a `txt` folder, or in a zip."""
    written = [(line.path, f"{path}, line {line.number}") for line in lines]
    top = lines[0].path.partition("/")[0]
    for folder in [path.parent, path.parent / path.stem.removesuffix("_labels"), *path.parents[1:3]]:
        if os.path.exists(written_path(top, folder)):  # noqa: PTH110
            return locate(written, folder, part, root)
        if os.path.isfile(archive := folder / f"{top}.zip"):  # noqa: PTH113
            try:
                inside = zipfile.Path(archive)
            except ZIP_ERRORS:
                raise BadInput(f"{archive} is not a readable zip file. Put a whole copy in its place.") from None
            return [inside / line.path for line in lines]
    return locate(written, path.parent, part, root)

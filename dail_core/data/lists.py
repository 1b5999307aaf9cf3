"""Lists in DomainNet's form: `clipart_train.txt`, whose lines read `clipart/class/image.jpg 17`."""

import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from dail_core.data.images import NO_DOMAIN
from dail_core.data.listing import Content, Entry, Listing
from dail_core.data.names import PARTS, clean
from dail_core.data.paths import listed_path, read_text, written_path
from dail_core.errors import BadInput

LIST_NAME = re.compile(rf"(?:(?P<domain>.+)[-_])?(?P<part>{'|'.join(PARTS)})(?:_labels|_list)?\.txt", re.IGNORECASE)

_LINE = re.compile(r"(?P<path>.*\S)\s+(?P<label>\d{1,9})")


class _Line(NamedTuple):
    number: int
    path: str
    label: str

    @property
    def folders(self) -> list[str]:
        return [name for name in self.path.split("/")[:-1] if name != "."]


def read_lists(paths: Sequence[Path]) -> Listing:
    lines = {path: _read_lines(path) for path in paths}
    # Lists that number their classes differently still agree on the folders' names.
    by_folder = all(map(_folders_are_classes, lines.values()))
    entries: list[Entry] = []
    contents: list[Content] = []
    for path in paths:
        named = LIST_NAME.fullmatch(path.name)
        part = PARTS[named["part"].lower()] if named and len(paths) > 1 else "train"
        locate = _locator(path, lines[path][0])
        for line in lines[path]:
            where, folders = f"{path}, line {line.number}", line.folders
            above = folders[-2] if by_folder and len(folders) > 1 and folders[-2].lower() not in PARTS else NO_DOMAIN
            domain = (named and named["domain"]) or above
            entries.append(Entry(f"{line.path} ({where})", folders[-1] if by_folder else line.label, domain, part))
            contents.append(locate(line.path, where))
    return Listing(entries, contents)


def _read_lines(path: Path) -> list[_Line]:
    lines = []
    for number, text in enumerate(read_text(path).split("\n"), start=1):
        if match := _LINE.fullmatch(text.strip()):
            lines.append(_Line(number, match["path"].strip('"').replace("\\", "/"), str(int(match["label"]))))
        elif text.strip():
            raise BadInput(f"{path}, line {number}: {text[:200]!r} should be an image's path, a space and a number.")
    if not lines:
        raise BadInput(f"{path} lists no images. Add lines such as `photo/dog/1.jpg 0`, or remove it.")
    return lines


def _folders_are_classes(lines: Sequence[_Line]) -> bool:
    pairs = {("".join(line.folders[-1:]), line.label) for line in lines}
    folders = {clean(folder) for folder, _ in pairs}
    return all(folders) and len(folders) == len({label for _, label in pairs}) == len({(clean(f), n) for f, n in pairs})


def _locator(path: Path, first: _Line) -> Callable[[str, str], Content]:
    """Finds the images beside the list, in MNIST-M's folder of the list's name, above a `txt` folder, or in a zip."""
    folders = [path.parent, path.with_name(path.stem.removesuffix("_labels")), *path.parents[1:3]]
    top = first.path.partition("/")[0]
    for folder in folders:
        if written_path(top, folder).exists():
            return lambda text, where: listed_path(text, folder, where)
        if (archive := folder / f"{top}.zip").is_file():
            try:
                inside = zipfile.Path(archive)
            except (OSError, zipfile.BadZipFile):
                raise BadInput(f"{archive} is not a readable zip file. Download it again.") from None
            return lambda text, where: inside / text
    return lambda text, where: listed_path(text, path.parent, where)

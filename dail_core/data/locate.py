"""The image files that a table means, when it gives neither their folder nor their suffix."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dail_core.data.names import Part, clean
from dail_core.data.parts import guess_part
from dail_core.data.paths import files_below, is_image, listed_path
from dail_core.errors import BadInput


def locate(written: Sequence[tuple[str, str]], folder: Path, part: Part | None, within: Path) -> list[Path]:
    """For each text and the place where it stands. If none is a path from `folder`, they are looked for `within`."""
    paths = [listed_path(text, folder, where) for text, where in written]
    if any(map(os.path.isfile, paths)):
        return paths
    by_name: dict[str, list[Path]] = defaultdict(list)
    for image in filter(is_image, files_below(within)):
        by_name[clean(image.name)].append(image)
        by_name[clean(image.stem)].append(image)
    for row, (text, where) in enumerate(written):
        *above, name = clean(text).replace("\\", "/").removeprefix("./").split("/")
        found = [image for image in by_name.get(name, ()) if [*map(clean, image.parts[-1 - len(above) : -1])] == above]
        if len(found) > 1:
            found = [image for image in found if _lies_in(image.relative_to(within), part or "train")] or found
        if len(found) > 1:
            raise BadInput(f"{where}: {text!r} could be {found[0]} or {found[1]}. Write its path from {folder}.")
        paths[row] = found[0] if found else paths[row]
    return paths


def _lies_in(image: Path, part: Part) -> bool:
    return any(guess.part == part for guess in map(guess_part, image.parts[:-1]) if guess)

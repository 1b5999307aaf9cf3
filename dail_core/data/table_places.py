"""What the name and the folders of a manifest or a Parquet file say about its images."""

from collections.abc import Sequence
from pathlib import Path

from dail_core.data.images import NO_DOMAIN
from dail_core.data.names import Part
from dail_core.data.parts import Parts


def table_places(root: Path, paths: Sequence[Path], parts: Parts) -> dict[Path, tuple[str, Part | None]]:
    """The domain and the part of each file in use. A file that is the whole source has neither."""
    if list(paths) == [root]:
        return {root: (NO_DOMAIN, None)}
    # The last name stands for the classes in the file, so that no folder is taken for one.
    folders = {path: (*(name for name in path.relative_to(root).parts[:-1] if name != "data"), "*") for path in paths}
    places = parts.of_folders(set(folders.values()), root)
    found = {}
    for path, named in parts.of_files([path for path in paths if folders[path] in places]).items():
        part, names = places[folders[path]]
        found[path] = "/".join(names[:-1]) or NO_DOMAIN, part if part in ("test", "val") else named or part
    return found

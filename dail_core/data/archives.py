"""A zip file, which is read as the folder that it unpacks to."""

import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from dail_core.data.listing import Listing
from dail_core.data.paths import files_below
from dail_core.errors import BadInput

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
"""What zipfile raises for a damaged, encrypted or oddly compressed member."""


def read_zip(path: Path, scratch: Path, read_folder: Callable[[Path], Listing]) -> Listing:
    def as_shown(text: str) -> str:
        return text.replace(str(scratch), str(path))

    try:
        with zipfile.ZipFile(path) as archive:
            if (needed := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(scratch).free:
                raise OSError(f"it needs {needed / 1e9:.1f} GB, more than is free in the cache, which DAIL_CACHE names")
            archive.extractall(scratch)
    except ZIP_ERRORS as error:
        raise BadInput(f"{path} cannot be unpacked: {error}. Unpack it yourself, and give the folder.") from None
    # A zip of a folder has that folder's name before every path.
    tops = {file.relative_to(scratch).parts[0] for file in files_below(scratch)}
    is_wrapped = len(tops) == 1 and (scratch / min(tops)).is_dir()
    try:
        listing = read_folder(scratch / min(tops) if is_wrapped else scratch)
    except BadInput as error:
        raise BadInput(as_shown(str(error))) from None
    entries = [entry._replace(name=as_shown(entry.name), file=as_shown(entry.file)) for entry in listing.entries]
    return Listing(entries, listing.contents, listing.notes)

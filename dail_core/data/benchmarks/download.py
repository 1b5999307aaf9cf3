"""Files with known checksums: fetching them, and checking those that users bring."""

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from dail_core.data.progress import progress_bar
from dail_core.errors import BadInput

SECONDS_TO_WAIT = 30


@dataclass(frozen=True)
class Download:
    url: str
    md5: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def address(self) -> str:
        mirror = os.environ.get("DAIL_MIRROR")
        return f"{mirror.rstrip('/')}/{self.name}" if mirror else self.url


def fetch(downloads: Sequence[Download], folder: Path) -> None:
    """Gets the files that the folder lacks. A file gets its name only once it is whole and checked."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        missing = [download for download in downloads if not (folder / download.name).is_file()]
        for done, download in enumerate(missing):
            draft = folder / f".{download.name}.part"
            try:
                _receive(download, draft)
                draft.replace(folder / download.name)
            except (OSError, ValueError, http.client.HTTPException) as error:
                problem = f"{download.address} could not be downloaded: {getattr(error, 'reason', error)}."
                raise missing_files(f"{problem} Try again later, or", missing[done:], folder) from None
            finally:
                draft.unlink(missing_ok=True)


def missing_files(opening: str, downloads: Sequence[Download], folder: Path) -> BadInput:
    wanted = "".join(f"\n  {download.name}  from {download.url}" for download in downloads)
    return BadInput(f"{opening} put these files into {folder}:{wanted}")


def verified(path: Path, download: Download) -> Path:
    if (found := _md5(path)) != download.md5:
        raise BadInput(
            f"{path} is not the original file: its MD5 is {found}, not {download.md5}. "
            f"Delete it, and get it again from {download.url}."
        )
    return path


def _receive(download: Download, draft: Path) -> None:
    with urllib.request.urlopen(download.address, timeout=SECONDS_TO_WAIT) as reply, draft.open("wb") as file:
        size = int(reply.headers.get("Content-Length", 0))
        with progress_bar(download.name, size or None, "B") as bar:
            while chunk := reply.read(1 << 18):
                bar.update(file.write(chunk))
        if file.tell() < size:
            raise OSError(f"the connection ended after {file.tell():,} of {size:,} bytes")
    if (found := _md5(draft)) != download.md5:
        raise OSError(f"what arrived has the MD5 {found}, not {download.md5}")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

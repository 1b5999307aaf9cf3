"""Files with known checksums: fetching them, and checking those that users bring."""

import contextlib
import hashlib
import http.client
import os
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from dail_core.errors import BadInput
from dail_core.progress import Watch

SECONDS_TO_WAIT = 30
PAUSES = (1, 4, 15, 40)

_BUSY = (408, 429, 500, 502, 503, 504)
_FAILURES = (OSError, ValueError, http.client.HTTPException)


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
        _check_room(missing, folder)
        for done, download in enumerate(missing):
            draft = _draft(download, folder)
            try:
                _receive_whole(download, draft)
                draft.replace(folder / download.name)
            except _FAILURES as error:
                problem = f"{download.address} could not be downloaded: {getattr(error, 'reason', error)}."
                raise missing_files(f"{problem} Try again later, or", missing[done:], folder) from None


def missing_files(opening: str, downloads: Sequence[Download], folder: Path) -> BadInput:
    wanted = "".join(f"\n  {download.name}  from {download.url}" for download in downloads)
    return BadInput(f"{opening} put these files into {folder}:{wanted}")


def verified(path: Path, download: Download) -> Path:
    if (found := _md5(path)) != download.md5:
        raise BadInput(
            f"{path} is not the original file: its MD5 is {found}, not {download.md5}. "
            f"Put the file from {download.url} in its place."
        )
    return path


def _draft(download: Download, folder: Path) -> Path:
    return folder / f".{download.name}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check_room(missing: Sequence[Download], folder: Path) -> None:
    needed = 0
    # A host that does not answer is reported by the download itself.
    with contextlib.suppress(*_FAILURES):
        for download in missing:
            request = urllib.request.Request(download.address, method="HEAD")
            with urllib.request.urlopen(request, timeout=SECONDS_TO_WAIT) as reply:
                needed += int(reply.headers.get("Content-Length", 0)) - _size(_draft(download, folder))
    if needed > (free := shutil.disk_usage(folder).free):
        raise BadInput(
            f"The download needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free in {folder}. "
            "Make room, or let DAIL_CACHE name a folder on another disk."
        )


def _receive_whole(download: Download, draft: Path) -> None:
    """Tries again for as long as attempts get further, and a few times more. What has arrived is kept."""
    pauses, furthest = iter(PAUSES), _size(draft)
    while True:
        try:
            _receive_rest(download, draft)
            break
        except _FAILURES as error:
            if _size(draft) > furthest:
                pauses, furthest = iter(PAUSES), _size(draft)
            may_pass = error.code in _BUSY if isinstance(error, urllib.error.HTTPError) else furthest > 0
            if not may_pass or (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)
    if (found := _md5(draft)) != download.md5:
        draft.unlink()
        raise OSError(f"what arrived has the MD5 {found}, not {download.md5}")


def _receive_rest(download: Download, draft: Path) -> None:
    # The last byte is asked for again, since a range that starts at the end of a whole file is an error.
    start = max(_size(draft) - 1, 0)
    request = urllib.request.Request(download.address, headers={"Range": f"bytes={start}-"} if start else {})
    with urllib.request.urlopen(request, timeout=SECONDS_TO_WAIT) as reply, draft.open("ab") as file:
        start *= reply.status == http.HTTPStatus.PARTIAL_CONTENT
        file.truncate(start)
        length = int(reply.headers.get("Content-Length", 0))
        with Watch(length, download.name) as watch:
            while chunk := reply.read1(1 << 18):
                watch.advance(file.write(chunk))
    if _size(draft) < start + length:
        raise OSError(f"the connection ended after {_size(draft):,} of {start + length:,} bytes")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

"""Decoded images on this node's disk, shared by all its processes."""

import functools
import json
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from dail_core.data.decoded import FILES, Decoded, open_decoded, write_decoded
from dail_core.data.listing import Listing
from dail_core.data.paths import stamp
from dail_core.errors import DailError
from dail_core.machine_cache import cache_folder
from dail_core.settings.data import DataSettings

_CHECKSUMS = "checksums.json"


def cached_images(source_key: str, version: str, settings: DataSettings, read: Callable[[Path], Listing]) -> Decoded:
    """One version of a source, which replaces the one before it. One process decodes while the others wait."""
    folder = cache_folder() / "images" / source_key / version
    if decoded := _kept(folder):
        return decoded
    try:
        folder.parent.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent.with_suffix(".lock")):
            return _kept(folder) or _decode_into(folder, settings, read)
    except OSError as error:
        raise DailError(
            f"The images could not be decoded into {cache_folder()}: {error}. DAIL_CACHE can name another folder."
        ) from None


def _decode_into(folder: Path, settings: DataSettings, read: Callable[[Path], Listing]) -> Decoded:
    # Processes that have mapped an older version keep it until they end.
    shutil.rmtree(folder.parent, ignore_errors=True)
    draft, scratch = folder.with_suffix(".draft"), folder.with_suffix(".scratch")
    try:
        draft.mkdir(parents=True)
        scratch.mkdir()
        if not write_decoded(draft, settings, lambda: read(scratch)):
            # Not kept, because a file can become readable without changing, as when a drive is mounted again.
            return open_decoded(draft)
        (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft)))
        if decoded := _kept(draft.rename(folder)):
            return decoded
        raise OSError("what was written reads back differently")
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(scratch, ignore_errors=True)


def _kept(folder: Path) -> Decoded | None:
    """None unless it is as it was written. A process checks that once, and again whenever a file has been touched."""
    try:
        return _checked(folder, tuple(stamp(folder / name) for name in FILES))
    except (OSError, ValueError):
        return None


@functools.lru_cache(maxsize=8)
def _checked(folder: Path, stamps: object) -> Decoded:
    if json.loads((folder / _CHECKSUMS).read_bytes()) != _checksums(folder):
        raise ValueError(f"{folder} is damaged")
    return open_decoded(folder)


def _checksums(folder: Path) -> dict[str, int]:
    sums = dict.fromkeys(FILES, 0)
    for name in FILES:
        with (folder / name).open("rb") as file:
            while chunk := file.read(1 << 20):
                sums[name] = zlib.crc32(chunk, sums[name])
    return sums

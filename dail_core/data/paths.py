"""Paths as people write them, and the files below a folder."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from dail_core.errors import BadInput

# JPEG XL cannot be decoded. Such photos are named as unreadable, rather than left out unseen.
_IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".avif"),
    *(".heic", ".heif", ".jxl"),
}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES


def stamp(path: Path) -> tuple[int, ...]:
    """A file's change time moves with every edit and cannot be set back, so no edit goes unseen."""
    try:
        stat = path.stat()
    except (OSError, UnicodeError):
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def files_below(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In order of name, through links, without hidden files and what operating systems leave behind."""
    if (real := folder.resolve()) in _above:
        return
    try:
        with os.scandir(folder) as scan:
            found = sorted(scan, key=lambda entry: unicodedata.normalize("NFC", entry.name))
    except OSError as error:
        raise BadInput(f"{folder} cannot be read: {error.strerror}.") from None
    for entry in found:
        if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER:
            path = folder / entry.name
            yield from files_below(path, (*_above, real)) if os.path.isdir(entry) else [path]  # noqa: PTH112


def written_path(text: str, folder: Path = Path()) -> Path:
    """The file that a path means, also if it was written on Windows or with the other spelling of accents."""
    text = text.replace("\\", "/")
    if text.isascii():
        return folder / text
    spellings = [folder / text, *(folder / unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, spellings), spellings[0])


def listed_path(text: str, folder: Path, where: str) -> Path:
    """The same, for a line of a manifest or a list."""
    if "\0" in text or (os.name != "nt" and text[1:2] == ":" and PureWindowsPath(text).is_absolute()):
        raise BadInput(f"{where}: {text!r} is no path on this computer. Give paths relative to this file.")
    return written_path(text, folder)


def setting_path(name: str, value: str, remedy: str) -> Path:
    """The same, for a setting. It must exist."""
    path = written_path(value).absolute()
    if not os.path.exists(path):  # noqa: PTH110
        if not value.isprintable():
            remedy = "In TOML, write a path with forward slashes, or put one with backslashes in single quotes."
        raise BadInput(f"{name} = {value!r} does not exist. {remedy}")
    return Path(os.path.normpath(path))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None

"""From `data.source` to decoded images, which are reused for exactly as long as the source's files stay the same."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from dail_core.code import code_digest
from dail_core.data.cache import Decoded, cached_images
from dail_core.data.formats import find_source
from dail_core.data.listing import settle
from dail_core.hashing import digest
from dail_core.settings.data import DataSettings

_READING = {"source", "class_column", "domain_column", "session_column", "max_classes", "image_size", "resize"}

_looked_at: ContextVar[dict[str, Decoded]] = ContextVar("looked_at")


@contextmanager
def looking_once() -> Iterator[None]:
    """Within this, each source's files are scanned once, however many runs are planned on it."""
    token = _looked_at.set(_looked_at.get({}))
    try:
        yield
    finally:
        _looked_at.reset(token)


def open_source(settings: DataSettings) -> Decoded:
    key = digest(settings.model_dump(include=_READING), code_digest(__name__))
    looked_at = _looked_at.get({})
    if key not in looked_at:
        found = find_source(settings)
        version = digest([(str(path), _stamp(path)) for path in found.files])
        decoded = cached_images(key, version, settings, lambda: settle(found.read(), settings.max_classes))
        looked_at[key] = _with_notes(decoded, found.notes)
    return looked_at[key]


@functools.lru_cache(maxsize=8)
def _with_notes(decoded: Decoded, notes: tuple[str, ...]) -> Decoded:
    """The same object each time, so that streams planned on it are reused."""
    return replace(decoded, notes=[*notes, *decoded.notes])


def _stamp(path: Path) -> tuple[int, ...]:
    """A file's change time moves with every edit and cannot be set back, so no edit goes unseen."""
    try:
        stat = path.stat()
    except (OSError, UnicodeError):
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

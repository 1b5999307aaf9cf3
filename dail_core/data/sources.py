"""From `data.source` to decoded images, which are reused for exactly as long as the source's files stay the same."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from dail_core import __version__
from dail_core.data.cache import cached_images
from dail_core.data.decoded import Decoded
from dail_core.data.formats import find_source
from dail_core.data.listing import Listing, settle
from dail_core.data.parts import Parts
from dail_core.data.paths import stamp
from dail_core.hashing import digest
from dail_core.settings.data import DataSettings

_READING = {
    "source",
    "class_column",
    "domain_column",
    "session_column",
    "max_classes",
    "image_size",
    "resize",
    "parts",
    "pixel_range",
    "holdout_by",
}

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
    key = digest(settings.model_dump(include=_READING), __version__)
    looked_at = _looked_at.get({})
    if key not in looked_at:
        parts = Parts(settings.parts)
        found = find_source(settings, parts)

        def read(scratch: Path) -> Listing:
            listing = found.read(scratch)
            parts.check_all_met()
            return settle(listing, settings)

        decoded = cached_images(key, digest([(str(path), stamp(path)) for path in found.files]), settings, read)
        looked_at[key] = _with_notes(decoded, found.notes)
    return looked_at[key]


@functools.lru_cache(maxsize=8)
def _with_notes(decoded: Decoded, notes: tuple[str, ...]) -> Decoded:
    """The same object each time, so that streams planned on it are reused."""
    return replace(decoded, notes=[*notes, *decoded.notes])

"""A first look at a source, before the size to decode it at is known."""

import contextlib
import io
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low

import numpy as np
from PIL import Image

from dail_core.data.decode import FORMATS
from dail_core.data.formats import find_source
from dail_core.data.images import Pair
from dail_core.data.listing import Content, settle
from dail_core.data.parts import Parts
from dail_core.machine_cache import cache_folder
from dail_core.settings.data import DataSettings

IMAGES_MEASURED = 100


@dataclass(frozen=True)
class Survey:
    count: int
    training_count: int
    """Before any are held out."""
    pairs: frozenset[Pair]
    """Those that have training images."""
    arrivals: int
    """At how many times they arrived. 0 if the source does not say."""
    side: int | None
    """The median of the images' shorter sides. None if none could be read."""
    vector_width: int | None


def survey(settings: DataSettings) -> Survey:
    parts = Parts(settings.parts)
    found = find_source(settings, parts)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        listing = found.read(Path(scratch))
        entries = settle(listing, settings).entries
        shapes = [shape for shape in map(_shape, _sample(listing.contents)) if shape]
    training = [entry for entry in entries if entry.part == "train"]
    return Survey(
        count=len(entries),
        training_count=len(training),
        pairs=frozenset((entry.class_name, entry.domain) for entry in training),
        arrivals=len({entry.session for entry in training} - {""}),
        side=median_low(min(shape[:2]) for shape in shapes) if shapes else None,
        vector_width=shapes[0][0] if shapes and len(shapes[0]) == 1 else None,
    )


def _sample(contents: Iterable[Content]) -> Iterable[Content]:
    """Evenly from files, and from the start of what can only be read in turn."""
    step = max(1, len(contents) // IMAGES_MEASURED) if isinstance(contents, Sequence) else 1
    return islice(contents, 0, step * IMAGES_MEASURED, step)


def _shape(content: Content) -> tuple[int, ...]:
    if isinstance(content, np.ndarray):
        return content.shape
    # Decoding names every unreadable file later.
    with (
        contextlib.suppress(Exception),
        io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file,
    ):
        return Image.open(file, formats=FORMATS).size
    return ()

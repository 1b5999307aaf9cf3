"""A source's images as arrays in a folder."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dail_core.data.decode import Picture, decode_all, unreadable_error
from dail_core.data.depth import range_for
from dail_core.data.images import ImageSet, Integers, PixelRange, content_id
from dail_core.data.listing import Entry, Listing
from dail_core.data.names import in_order_of_time, natural_key
from dail_core.data.vectors import unlike_the_others
from dail_core.errors import BadInput
from dail_core.machine_cache import cache_folder
from dail_core.progress import Watch
from dail_core.settings.data import DataSettings

FILES = ("pixels", "index.npz", "files.json", "facts.json")

_NEARLY_BLACK = 16


@dataclass(frozen=True, eq=False)
class Decoded:
    """The readable images of a source, and what else reading them showed."""

    images: ImageSet
    origins: Integers
    """A digest of each image before it was resized. Copies share it, and so do the styles of one built-in digit."""
    arrivals: Integers | None
    """Each training image's place in time, if the source says when they arrived."""
    unreadable: list[str]
    notes: list[str]
    files_as_json: NDArray[np.uint8]
    """Memory-mapped, since only `dail data check` reads it."""

    def files(self) -> list[str]:
        """Where each image came from."""
        return list(json.loads(self.files_as_json.tobytes()))


def write_decoded(folder: Path, settings: DataSettings, read: Callable[[], Listing]) -> bool:
    """Returns whether every image could be read."""
    listing, size, pixel_range = read(), settings.image_size, settings.pixel_range
    if (needed := len(listing.entries) * size * size * 3) > shutil.disk_usage(folder).free:
        raise BadInput(
            f"At data.image_size = {size} the decoded images need {needed / 1e9:.1f} GB, more than is free in "
            f"{cache_folder()}. Lower the size, or let DAIL_CACHE name a folder on another disk."
        )
    written = _write_pixels(folder, listing, settings, pixel_range)
    if not written.entries:
        raise unreadable_error(written.unreadable)
    if written.extremes and pixel_range is None and settings.holdout_by == "original":
        # The range is known only once every image has been seen.
        pixel_range = range_for(written.extremes)
        written = _write_pixels(folder, read(), settings, pixel_range)

    entries = written.entries
    class_names = sorted({entry.class_name for entry in entries}, key=natural_key)
    domain_names = sorted({entry.domain for entry in entries}, key=natural_key)
    sessions = in_order_of_time(entry.session for entry in entries if entry.part == "train") or []
    np.savez(
        folder / "index.npz",
        ids=written.ids,
        origins=written.origins,
        labels=_places([entry.class_name for entry in entries], class_names),
        domains=_places([entry.domain for entry in entries], domain_names),
        is_test=[entry.part == "test" for entry in entries],
        is_validation=[entry.part == "val" for entry in entries],
        arrivals=_places([entry.session for entry in entries], sessions),
    )
    facts = {
        "shape": written.shape,
        "class_names": class_names,
        "domain_names": domain_names,
        "pixel_range": pixel_range if written.extremes else None,
        "unreadable": written.unreadable,
        "notes": [*listing.notes, *_notes_on_brightness(written, pixel_range)],
    }
    (folder / "facts.json").write_text(json.dumps(facts))
    (folder / "files.json").write_text(json.dumps([entry.file or entry.name for entry in entries]))
    return not written.unreadable


def open_decoded(folder: Path) -> Decoded:
    facts = json.loads((folder / "facts.json").read_text())
    with np.load(folder / "index.npz") as stored:
        index = dict(stored)
    origins, arrivals = index.pop("origins"), index.pop("arrivals")
    if not index["is_validation"].any():
        del index["is_validation"]
    dtype: Any = np.float32 if len(facts["shape"]) == 1 else np.uint8
    images = ImageSet(
        pixels=np.memmap(folder / "pixels", dtype, "r", shape=(len(arrivals), *facts["shape"])),
        class_names=tuple(facts["class_names"]),
        domain_names=tuple(facts["domain_names"]),
        pixel_range=facts["pixel_range"] and tuple(facts["pixel_range"]),
        **index,
    )
    files = np.memmap(folder / "files.json", np.uint8, "r")
    return Decoded(
        images, origins, arrivals if arrivals.max() >= 0 else None, facts["unreadable"], facts["notes"], files
    )


class _Written:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.ids: list[int] = []
        self.origins: list[int] = []
        self.extremes: list[PixelRange] = []
        self.unreadable: list[str] = []
        self.is_nearly_black = True
        self.shape: tuple[int, ...] = ()

    def add(self, entry: Entry, picture: Picture) -> None:
        self.shape = self.shape or picture.pixels.shape
        if picture.pixels.shape != self.shape:
            raise unlike_the_others(entry.name, picture.pixels.shape, self.shape)
        is_image = len(self.shape) > 1
        self.entries.append(entry)
        self.ids.append(content_id(picture.pixels.tobytes()) if is_image else picture.origin)
        self.origins.append(content_id(entry.origin.encode()) if entry.origin else picture.origin)
        self.extremes += [picture.extremes] if picture.extremes else []
        self.is_nearly_black = self.is_nearly_black and is_image and bool(picture.pixels.max() < _NEARLY_BLACK)


def _write_pixels(folder: Path, listing: Listing, settings: DataSettings, pixel_range: PixelRange | None) -> _Written:
    written = _Written()
    pictures = decode_all(listing, settings.image_size, settings.resize, pixel_range)
    with (folder / "pixels").open("wb") as file, Watch(len(listing.entries), "decoding") as watch:
        for entry, picture in zip(listing.entries, pictures, strict=True):
            if isinstance(picture, BadInput):
                written.unreadable.append(str(picture))
            else:
                file.write(picture.pixels.tobytes())
                written.add(entry, picture)
            watch.advance(1)
    return written


def _notes_on_brightness(written: _Written, pixel_range: PixelRange | None) -> list[str]:
    notes = []
    if written.extremes and pixel_range:
        notes.append(
            f"{len(written.extremes):,} images have more than 8 bits. Their values from {pixel_range[0]:,g} to "
            f"{pixel_range[1]:,g} are taken as black to white (data.pixel_range)."
        )
    if written.is_nearly_black:
        notes.append("Every image is nearly black. Of a colour image with 16 bits, only the upper 8 are read.")
    return notes


def _places(values: Sequence[str], names: Sequence[str]) -> Integers:
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(value, -1) for value in values], dtype=np.int64)

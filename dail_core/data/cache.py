"""Decoded images on this node's disk, shared by all its processes."""

import functools
import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from dail_core.data.decode import decode_all
from dail_core.data.images import ImageSet, Integers, content_id
from dail_core.data.listing import Entry, Listing
from dail_core.data.names import in_order_of_time, natural_key, some_of
from dail_core.data.progress import progress_bar
from dail_core.errors import BadInput, DailError
from dail_core.settings.data import DataSettings


@dataclass(frozen=True, eq=False)
class Decoded:
    """The readable images of a source, and what else reading them showed."""

    images: ImageSet
    arrivals: Integers | None
    """Each training image's place in time, if the source says when they arrived."""
    unreadable: list[str]
    duplicates: list[tuple[str, str]]
    """A training and a test image with the same pixels."""
    notes: list[str]


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dail"
    return Path(os.environ.get("DAIL_CACHE") or default).absolute()


def cached_images(source_key: str, version: str, settings: DataSettings, read: Callable[[], Listing]) -> Decoded:
    """One version of a source, which replaces the one before it. One process decodes while the others wait."""
    folder = cache_folder() / "images" / source_key / version
    if folder.is_dir():
        return _open_kept(folder)
    try:
        folder.parent.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent.with_suffix(".lock")):
            return _open_kept(folder) if folder.is_dir() else _decode_into(folder, settings, read())
    except OSError as error:
        raise DailError(
            f"The images could not be decoded into {cache_folder()}: {error}. DAIL_CACHE can name another folder."
        ) from None


def _decode_into(folder: Path, settings: DataSettings, listing: Listing) -> Decoded:
    size = settings.image_size
    # Processes that have mapped an older version keep it until they end.
    shutil.rmtree(folder.parent, ignore_errors=True)
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True)
    try:
        if (needed := len(listing.entries) * size * size * 3) > shutil.disk_usage(draft).free:
            raise BadInput(
                f"At data.image_size = {size} the decoded images need {needed / 1e9:.1f} GB, more than is free in "
                f"{cache_folder()}. Lower the size, or let DAIL_CACHE name a folder on another disk."
            )
        if not _write(draft, settings, listing):
            # Not kept, because a file can become readable without changing, as when a drive is mounted again.
            return _open(draft)
        return _open_kept(draft.rename(folder))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(folder: Path, settings: DataSettings, listing: Listing) -> bool:
    """Returns whether every image could be read."""
    entries: list[Entry] = []
    ids: list[int] = []
    unreadable: list[str] = []
    with (folder / "pixels").open("wb") as file, progress_bar("decoding", len(listing.entries), " images") as bar:
        for entry, image in zip(
            listing.entries, decode_all(listing, settings.image_size, settings.resize), strict=True
        ):
            if isinstance(image, BadInput):
                unreadable.append(str(image))
            else:
                file.write(pixels := image.tobytes())
                entries.append(entry)
                ids.append(content_id(pixels))
            bar.update()
    if not entries:
        raise unreadable_error(unreadable)

    class_names = sorted({entry.class_name for entry in entries}, key=natural_key)
    domain_names = sorted({entry.domain for entry in entries}, key=natural_key)
    sessions = in_order_of_time(entry.session for entry in entries if entry.part == "train") or []
    np.savez(
        folder / "index.npz",
        ids=ids,
        labels=_places([entry.class_name for entry in entries], class_names),
        domains=_places([entry.domain for entry in entries], domain_names),
        is_test=[entry.part == "test" for entry in entries],
        arrivals=_places([entry.session for entry in entries], sessions),
    )
    trained = {image: entry.name for image, entry in zip(ids, entries, strict=True) if entry.part == "train"}
    tested = [(image, entry.name) for image, entry in zip(ids, entries, strict=True) if entry.part == "test"]
    facts = {
        "size": settings.image_size,
        "class_names": class_names,
        "domain_names": domain_names,
        "unreadable": unreadable,
        "duplicates": [(trained[image], name) for image, name in tested if image in trained],
        "notes": listing.notes,
    }
    (folder / "facts.json").write_text(json.dumps(facts))
    return not unreadable


def unreadable_error(problems: Sequence[str]) -> BadInput:
    listed = some_of(problems, "\n")
    return BadInput(listed if len(problems) == 1 else f"{len(problems):,} images cannot be read:\n{listed}")


def _open(folder: Path) -> Decoded:
    facts = json.loads((folder / "facts.json").read_text())
    with np.load(folder / "index.npz") as stored:
        index = dict(stored)
    arrivals = index.pop("arrivals")
    images = ImageSet(
        pixels=np.memmap(folder / "pixels", np.uint8, "r", shape=(len(arrivals), facts["size"], facts["size"], 3)),
        class_names=tuple(facts["class_names"]),
        domain_names=tuple(facts["domain_names"]),
        **index,
    )
    duplicates = [(train, test) for train, test in facts["duplicates"]]
    return Decoded(images, arrivals if arrivals.max() >= 0 else None, facts["unreadable"], duplicates, facts["notes"])


_open_kept = functools.lru_cache(maxsize=8)(_open)


def _places(values: Sequence[str], names: Sequence[str]) -> Integers:
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(value, -1) for value in values], dtype=np.int64)

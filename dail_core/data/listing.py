"""What a reader found, before any image is decoded, and the rules that hold for every kind of source."""

import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dail_core.data.images import NO_DOMAIN, Pixels
from dail_core.data.names import Part, check_spellings, clean
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

Content = Path | zipfile.Path | bytes | Pixels | NDArray[np.float32]
"""One image: where its file is, the file's bytes, or its grey or RGB pixels. Or a feature vector."""

MAX_NAMES = 25_000
"""The limit on classes, and on domains."""

WELL_FILLED = 50


class Entry(NamedTuple):
    name: str
    """How messages call the image."""
    class_name: str
    domain: str = NO_DOMAIN
    part: Part = "train"
    session: str = ""
    """When the image arrived, if the source says so."""
    file: str = ""
    """Where the image is, if `name` is not just that."""
    origin: str = ""
    """What it was drawn from, if other images are drawn from that too. They stay on one side of the hold-out."""


@dataclass(frozen=True)
class Listing:
    entries: Sequence[Entry]
    contents: Iterable[Content]
    """One for each entry."""
    notes: tuple[str, ...] = ()

    def keep(self, chosen: Sequence[bool]) -> "Listing":
        return Listing(list(compress(self.entries, chosen)), compress(self.contents, chosen), self.notes)

    @classmethod
    def join(cls, listings: Sequence["Listing"]) -> "Listing":
        entries = [entry for listing in listings for entry in listing.entries]
        return cls(entries, chain.from_iterable(listing.contents for listing in listings))


def settle(listing: Listing, settings: DataSettings) -> Listing:
    """Gives each class and domain one name, and leaves only labelled images of the classes to keep."""
    listing = _without_unlabelled_parts(listing)
    classes = _spellings({entry.class_name for entry in listing.entries}, "classes")
    domains = _spellings({entry.domain for entry in listing.entries}, "domains")
    entries = [Entry(e.name, classes[e.class_name], domains[e.domain], *e[3:]) for e in listing.entries]
    listing = _with_test_parts(replace(listing, entries=entries))
    if settings.holdout_by == "resized":
        listing = listing.keep([entry.part != "val" for entry in listing.entries])
    if not any(entry.part == "train" for entry in listing.entries):
        raise BadInput("data.source has no training images. Add some, or give the folder that holds both parts.")
    if settings.max_classes is not None:
        kept = set(_classes_by_merit(listing.entries)[: settings.max_classes])
        listing = listing.keep([entry.class_name in kept for entry in listing.entries])
    return listing


def _without_unlabelled_parts(listing: Listing) -> Listing:
    """Competitions publish their test images with no class, or with -1."""
    blanks = {"", "-1", "-1.0"} - {entry.class_name for entry in listing.entries if entry.part == "train"} | {""}
    labelled = {(e.part, e.domain) for e in listing.entries if e.part == "train" or e.class_name not in blanks}
    used = [(entry.part, entry.domain) in labelled for entry in listing.entries]
    if blank := next((e for e in compress(listing.entries, used) if not e.class_name), None):
        raise BadInput(f"{blank.name} has no class. Fill it in, or remove the row.")
    note = f"{used.count(False):,} held-out images are left out, since their part has no classes."
    return listing if all(used) else replace(listing.keep(used), notes=(*listing.notes, note))


def _spellings(names: set[str], kind: str) -> dict[str, str]:
    if len(names) > MAX_NAMES:
        raise BadInput(
            f"data.source has {len(names):,} {kind}, and the limit is {MAX_NAMES:,}. "
            "Check that data.class_column and data.domain_column name the right columns."
        )
    cleaned = {name: clean(name) for name in sorted(names)}
    check_spellings(cleaned.values(), f"data.source has the {kind}")
    return cleaned


def _with_test_parts(listing: Listing) -> Listing:
    """A validation part stands in for a missing test part."""
    tested = {entry.domain for entry in listing.entries if entry.part == "test"}
    stands_in = [entry.part == "val" and tested.isdisjoint((entry.domain, NO_DOMAIN)) for entry in listing.entries]
    entries = [e._replace(part="test") if moved else e for e, moved in zip(listing.entries, stands_in, strict=True)]
    note = f"{sum(stands_in):,} validation images serve as the test part, since there is no other."
    return Listing(entries, listing.contents, listing.notes + (note,) * any(stands_in))


def _classes_by_merit(entries: Sequence[Entry]) -> list[str]:
    """In the source's order, but first those that are well filled in every domain."""
    counts = Counter((entry.class_name, entry.domain) for entry in entries if entry.part == "train")
    domains = {domain for _, domain in counts}
    filled = Counter(name for (name, _), count in counts.items() if count >= WELL_FILLED)
    return sorted(dict.fromkeys(name for name, _ in counts), key=lambda name: filled[name] < len(domains))

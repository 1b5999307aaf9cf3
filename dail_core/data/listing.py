"""What a reader found, before any image is decoded, and the rules that hold for every kind of source."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

from dail_core.data.images import NO_DOMAIN, Pixels
from dail_core.data.names import Part, clean
from dail_core.errors import BadInput

Content = Path | zipfile.Path | bytes | Pixels
"""One image: where its file is, the file's bytes, or its grey or RGB pixels."""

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


def settle(listing: Listing, max_classes: int | None) -> Listing:
    """Gives each class and domain one name, and leaves only training and test images of the classes to keep."""
    classes = _spellings({entry.class_name for entry in listing.entries}, "classes")
    domains = _spellings({entry.domain for entry in listing.entries}, "domains")
    entries = [Entry(e.name, classes[e.class_name], domains[e.domain], e.part, e.session) for e in listing.entries]
    listing = _settle_validation(replace(listing, entries=entries))
    if not any(entry.part == "train" for entry in listing.entries):
        raise BadInput("data.source has no training images. Add some, or give the folder that holds both parts.")
    if max_classes is not None:
        kept = set(_classes_by_merit(listing.entries)[:max_classes])
        listing = listing.keep([entry.class_name in kept for entry in listing.entries])
    return listing


def _spellings(names: set[str], kind: str) -> dict[str, str]:
    if len(names) > MAX_NAMES:
        raise BadInput(
            f"data.source has {len(names):,} {kind}, and the limit is {MAX_NAMES:,}. "
            "Check that data.class_column and data.domain_column name the right columns."
        )
    cleaned = {name: clean(name) for name in sorted(names)}
    met: dict[str, str] = {}
    for name in cleaned.values():
        if (other := met.setdefault(_likeness(name), name)) != name:
            raise BadInput(
                f"data.source has the {kind} {other!r} and {name!r}, which look like one. "
                "Spell them alike if they are one, or clearly apart if they are two."
            )
    return cleaned


def _likeness(name: str) -> str:
    """The same for names that differ only in case, spacing, unseen characters or the spelling of a number."""
    # Single letters may well differ by case alone, as in a set of handwritten characters.
    visible = "".join(filter(str.isprintable, name.replace("\xa0", " ").casefold() if name[1:] else name))
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", re.sub(r"[ _]+", " ", visible))


def _settle_validation(listing: Listing) -> Listing:
    """A `val` part stands in for a missing test part, and is never trained on."""
    tested = {entry.domain for entry in listing.entries if entry.part == "test"}
    used = [entry.part != "val" or tested.isdisjoint((entry.domain, NO_DOMAIN)) for entry in listing.entries]
    listing = listing.keep(used)
    entries = [entry._replace(part="test") if entry.part == "val" else entry for entry in listing.entries]
    left_out = used.count(False)
    note = (f"{left_out:,} images of a validation part are left out, since there is a test part.",) if left_out else ()
    return Listing(entries, listing.contents, listing.notes + note)


def _classes_by_merit(entries: Sequence[Entry]) -> list[str]:
    """In the source's order, but first those that are well filled in every domain."""
    counts = Counter((entry.class_name, entry.domain) for entry in entries if entry.part == "train")
    domains = {domain for _, domain in counts}
    filled = Counter(name for (name, _), count in counts.items() if count >= WELL_FILLED)
    return sorted(dict.fromkeys(name for name, _ in counts), key=lambda name: filled[name] < len(domains))

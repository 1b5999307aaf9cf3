"""What the names of classes, parts and sessions mean, however people spell them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

Part = Literal["train", "test", "val"]

PARTS: dict[str, Part] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "val",
    "valid": "val",
    "validation": "val",
}

_NUMBERED = re.compile(r"(?P<word>\D*)(?P<when>\d+|\d{4}(?:[-_./ :T]\d\d?)+)(?:\.0|[-_ ]+\D+)?")


def clean(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters, and no space at either end."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace")).strip()


def natural_key(name: str) -> tuple[str, str]:
    """Sorts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def part_in(file_stem: str) -> Part | None:
    """The part that a name such as `train-00000-of-00003` or `svhn_test` speaks of."""
    return next((PARTS[word] for word in reversed(re.findall("[a-z]+", file_stem.lower())) if word in PARTS), None)


def in_order_of_time(names: Iterable[str], words: Collection[str] | None = None) -> list[str] | None:
    """Sorts names such as `week 2` or `2024-03`, if all are of one kind. Given `words`, only those count as kinds."""
    moments: dict[tuple[int, ...], str] = {}
    kinds = set()
    for name in set(names):
        if not (match := _NUMBERED.fullmatch(name)):
            return None
        kinds.add(match["word"].strip("-_ ").lower())
        if moments.setdefault(tuple(map(int, re.findall(r"\d+", match["when"]))), name) != name:
            return None
    if len(kinds) != 1 or (words is not None and kinds.isdisjoint(words)):
        return None
    return [moments[moment] for moment in sorted(moments)]


def some_of(items: Sequence[str], separator: str = ", ", limit: int = 10) -> str:
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *rest])

"""What the names of classes, parts and sessions mean, however people spell them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from dail_core.errors import BadInput

Part = Literal["train", "test", "val"]

PARTS: dict[str, Part] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "trainval": "train",
    "trn": "train",
    "tests": "test",
    "tst": "test",
    "holdout": "test",
    "heldout": "test",
    "eval": "val",
    "evaluation": "val",
    "validate": "val",
    "crossval": "val",
    "dev": "val",
}

SESSION_WORDS = ("", "session", "batch", "task", "step", "stage", "phase", "round", "day", "week", "month", "year")

_NUMBERED = re.compile(r"(?P<word>\D*)(?P<when>\d{1,30}|\d{4}(?:[-_./ :T]\d\d?)+)(?:\.0|[-_ ]+\D+)?")


def clean(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters, and no space at either end."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace")).strip()


def natural_key(name: str) -> tuple[str, str]:
    """Sorts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def likeness(name: str) -> str:
    """The same for names that differ only in case, spacing, unseen characters or the spelling of a number."""
    # Single letters may well differ by case alone, as in a set of handwritten characters.
    visible = "".join(filter(str.isprintable, name.replace("\xa0", " ").casefold() if name[1:] else name))
    if number := re.fullmatch(r"(\d+)(\.0+)?", visible):
        return number[1].lstrip("0") or "0"
    return re.sub(r"[ _]+", " ", visible)


def check_spellings(names: Iterable[str], holder: str, known: Collection[str] = ()) -> None:
    """Refuses a name that looks like another, or like a `known` one. `holder` opens the message."""
    met = {likeness(name): name for name in known}
    for name in names:
        if (other := met.setdefault(likeness(name), name)) != name and name not in known:
            raise BadInput(
                f"{holder} {other!r} and {name!r}, which look like one. "
                "Spell them alike if they are one, or clearly apart if they are two."
            )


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

"""Folders that would be read as domains, but look like the parts of one set of images."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from dail_core.data.listing import Entry
from dail_core.data.names import some_of
from dail_core.data.parts import Parts
from dail_core.errors import BadInput

_COUNTERPARTS = (
    *(("train", held) for held in ("test", "val", "valid", "validation", "eval", "dev")),
    *(("training", held) for held in ("test", "testing", "validation")),
)
_PAIRS = (("seen", "unseen"), ("gallery", "query"), ("support", "query"), ("tr", "te"), ("learn", "check"))
_TRAINING_SHARE = 0.69
"""Most training parts hold 70% or more, less what rounding takes."""


def check_domains(entries: Sequence[Entry], parts: Parts) -> tuple[str, ...]:
    """For domains that are named by folders. Refuses where the signs are clear, and gives a note where they are not."""
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        sizes[entry.domain][entry.class_name] += 1
    is_declared = any(parts.declared(name) for name in sizes)
    if is_declared or len(sizes) < 2 or any(entry.part != "train" or entry.session for entry in entries):
        return ()

    if pair := _named_as_parts(sizes):
        raise _refusal(pair, "are named like a training and a test part")
    largest, *others = names = sorted(sizes, key=lambda name: (-sizes[name].total(), name))
    if len(others) > 2 or any(sizes[name].keys() != sizes[largest].keys() for name in others):
        return ()
    share = sizes[largest].total() / len(entries)
    if share > 0.55 and all(_is_cut_from(sizes[name], sizes.values()) for name in others):
        raise _refusal(names, "divide every class in the same proportion, as the parts of a data set do")
    if share < _TRAINING_SHARE:
        return ()
    return (
        f"The folders {some_of(names, ' and ')} are trained on as domains, but {largest} has {share:.0%} of the "
        f"images, as a training part would. {_ask(names)}",
    )


def _refusal(names: Sequence[str], sign: str) -> BadInput:
    folders = some_of(names, " and ")
    return BadInput(f"The folders {folders} {sign}, so it is unclear whether all may be trained on. {_ask(names)}")


def _ask(names: Sequence[str]) -> str:
    return f'Say what they are, as with data.parts = ["{names[-1]}=test"] or ["{names[-1]}=domain"].'


def _named_as_parts(names: Collection[str]) -> list[str]:
    """Two names that differ in nothing but a part's word, as `mytrain` and `mytest`, or that are a well-known pair."""
    by_letters = {re.sub(r"[\W_]", "", name.lower()): name for name in sorted(names)}
    pairs = [(name, name.replace(train, held)) for name in by_letters for train, held in _COUNTERPARTS if train in name]
    found = next((pair for pair in (*pairs, *_PAIRS) if set(pair) <= by_letters.keys()), ())
    return [by_letters[name] for name in found]


def _is_cut_from(folder: Mapping[str, int], folders: Iterable[Counter[str]]) -> bool:
    """Classes of unlike sizes that each give the same share, to an image, are no coincidence."""
    whole = sum(folders, Counter[str]())
    share = sum(folder.values()) / whole.total()
    is_uneven = len(folder) > 2 and max(folder.values()) - min(folder.values()) >= 5
    return is_uneven and all(abs(folder[name] - share * whole[name]) <= 1 for name in whole)

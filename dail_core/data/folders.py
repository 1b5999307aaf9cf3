"""Folders of images: `class/image` or `domain/class/image`, with or without a level of train and test folders."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from dail_core.data.answers import find_answers
from dail_core.data.images import NO_DOMAIN
from dail_core.data.listing import Entry, Listing
from dail_core.data.names import SESSION_WORDS, Part, clean, in_order_of_time, some_of
from dail_core.data.parts import Levels, Parts, Place, children_of
from dail_core.errors import BadInput

_CONTAINERS = {"images", "imgs", "img", "jpg", "jpeg", "png", "jpegimages", "data"}
_LAYOUTS = "Use class/image or domain/class/image folders throughout, or give a CSV manifest as the source."


def read_folders(root: Path, images: Sequence[Path], texts: Sequence[Path], parts: Parts) -> tuple[Listing, list[Path]]:
    """Also returns those of the `texts` that gave classes to test images in no class folder."""
    folders = [image.parts[len(root.parts) : -1] for image in images]
    examples = dict(zip(folders, images, strict=True))
    places = folder_places(examples, root, parts)
    for levels, (_, names) in places.items():
        if names and names[-1].lower() in _CONTAINERS and not parts.declared(names[-1]):
            raise BadInput(
                f"{root.joinpath(*levels)} is not named like a class, but has other folders of images beside it. "
                f'Leave those out with data.parts = ["NAME=unused"], or write "{names[-1]}=class" there.'
            )
    places = _without_constant_levels(places)
    _check_depths({examples[levels]: place for levels, place in places.items()})

    trained = [names for part, names in places.values() if part in ("train", None)]
    are_sessions = in_order_of_time({clean(n[0]) for n in trained if len(n) == 2}, SESSION_WORDS) is not None
    loose = [image for image, levels in zip(images, folders, strict=True) if levels in places and not places[levels][1]]
    answers, answer_files = find_answers(loose, texts, {names[-1] for names in trained})
    entries, files, left_out = [], [], Counter[str]()
    for image, levels in zip(images, folders, strict=True):
        if (place := places.get(levels)) and (class_name := place.names[-1] if place.names else answers.get(image)):
            domain = clean(place.names[0]) if len(place.names) == 2 else NO_DOMAIN
            entries.append(Entry(str(image), class_name, domain, place.part or "train", domain * are_sessions))
            files.append(image)
        elif parts.in_use(levels):
            left_out["/".join(levels)] += 1
    note = f"{left_out.total():,} images without a class are left out, in {some_of(list(left_out), limit=5)}."
    return Listing(entries, files, (note,) if left_out else ()), answer_files


def folder_places(folders: Collection[Levels], root: Path, parts: Parts) -> dict[Levels, Place]:
    """The part of each folder of images, and the names that are left for its domain and class."""
    used = [levels for levels in folders if parts.in_use(levels)]
    children = children_of(used)

    def says_nothing(levels: Levels, depth: int) -> bool:
        """An only folder that repeats the one above it, as unpacking makes them, or that is just called `images`."""
        name, is_last = levels[depth], depth == len(levels) - 1
        is_container = is_last and name.lower() in _CONTAINERS and not parts.declared(name)
        return len(children[levels[:depth]]) == 1 and (is_container or (depth > 0 and name == levels[depth - 1]))

    short = {levels: tuple(n for depth, n in enumerate(levels) if not says_nothing(levels, depth)) for levels in used}
    places = parts.of_folders(set(short.values()), root)
    return {levels: places[names] for levels, names in short.items() if names in places}


def parts_by_folder(
    folders: Sequence[Levels], places: dict[Levels, Place], parts: Parts
) -> list[Part | Literal["unused"]]:
    """For a table that says nothing of parts, so that the images in a test folder are still not trained on."""
    found: list[Part | Literal["unused"]] = [
        places[levels].part or "train" if levels in places else "train" if parts.in_use(levels) else "unused"
        for levels in folders
    ]
    return found if "train" in found else ["train"] * len(found)


def _without_constant_levels(places: dict[Levels, Place]) -> dict[Levels, Place]:
    """Where there are more levels than a domain and a class, those go that all training images share."""
    trained = [names for part, names in places.values() if part in ("train", None)]
    spare = min(map(len, trained), default=0) - 2
    shared = [level[0] for level in zip(*(names[:-1] for names in trained), strict=False) if len(set(level)) == 1]
    dropped = sorted(shared, key=lambda name: name.lower() not in _CONTAINERS)[: max(spare, 0)]
    above_classes = set(shared) - {names[-1] for names in trained if names}

    def kept(names: Levels) -> Levels:
        return () if set(names) <= above_classes else (*(name for name in names[:-1] if name not in dropped), names[-1])

    return {levels: Place(part, kept(names)) for levels, (part, names) in places.items()}


def _check_depths(places: dict[Path, Place]) -> None:
    """Only held-out images may go without a level that training images have."""
    trained = {image: names for image, (part, names) in places.items() if part in ("train", None)}
    for image, (_, names) in places.items():
        if len(names) > 2 or (image in trained and not names):
            raise BadInput(f"{image} is {'too many folders deep' if names else 'in no class folder'}. {_LAYOUTS}")
    with_domain = [image for image, (_, names) in places.items() if len(names) == 2]
    without = [image for image, names in trained.items() if len(names) == 1]
    if with_domain and without:
        raise BadInput(f"{without[0]} and {with_domain[0]} are at different depths. {_LAYOUTS}")

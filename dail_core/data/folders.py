"""Folders of images: `class/image` or `domain/class/image`, with or without a level of train and test folders."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dail_core.data.images import NO_DOMAIN
from dail_core.data.listing import Entry, Listing
from dail_core.data.names import PARTS, Part, clean, in_order_of_time
from dail_core.errors import BadInput

# The last row cannot be decoded. Such photos are named as unreadable, rather than left out unseen.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".avif"),
    *(".heic", ".heif", ".jxl"),
}
SESSION_WORDS = ("", "session", "batch", "task", "step", "stage", "phase", "round", "day", "week", "month", "year")

_LAYOUTS = "Use class/image or domain/class/image folders throughout, or give a CSV manifest as the source."

Levels = tuple[str, ...]


def read_folders(root: Path, images: Sequence[Path]) -> Listing:
    depth = len(root.parts)
    examples = {image.parts[depth:-1]: image for image in images}
    children: dict[Levels, set[str]] = defaultdict(set)
    for levels in examples:
        for level, name in enumerate(levels):
            children[levels[:level]].add(name)
    part_levels = {above for above, names in children.items() if _are_parts(names, above, root, examples)}
    places = {levels: _take_part(levels, part_levels) for levels in examples}
    _check_depths({examples[levels]: place for levels, place in places.items()})

    domains = {clean(names[0]) for part, names in places.values() if part == "train" and len(names) == 2}
    are_sessions = in_order_of_time(domains, SESSION_WORDS) is not None
    meaning = {}
    for levels, (part, names) in places.items():
        domain = clean(names[0]) if len(names) == 2 else NO_DOMAIN
        meaning[levels] = Entry("", names[-1], domain, part, domain if are_sessions else "")
    return Listing([meaning[image.parts[depth:-1]]._replace(name=str(image)) for image in images], images)


def _are_parts(names: set[str], above: Levels, root: Path, holding_images: dict[Levels, Path]) -> bool:
    """Whether sibling folders are train and test folders. `train` is also the name of a class, beside `bus`."""
    parts = {name for name in names if name.strip().lower() in PARTS}
    may_be_classes = any((*above, name) in holding_images for name in names)
    if parts == names:
        return len(parts) > 1 or not may_be_classes
    if len(parts) > 1 and not may_be_classes:
        raise BadInput(
            f"{root.joinpath(*above, min(names - parts))} lies beside the folders {' and '.join(sorted(parts))}, "
            "so it is unclear which part its images belong to. Move it into one of them, or out of the source."
        )
    return False


def _take_part(levels: Levels, part_levels: set[Levels]) -> tuple[Part, Levels]:
    for level, name in enumerate(levels):
        if levels[:level] in part_levels:
            return PARTS[name.strip().lower()], levels[:level] + levels[level + 1 :]
    return "train", levels


def _check_depths(places: dict[Path, tuple[Part, Levels]]) -> None:
    """Only test images may go without the domain level that training images have."""
    for image, (_, names) in places.items():
        if not 1 <= len(names) <= 2:
            raise BadInput(f"{image} is {'too many folders deep' if names else 'in no class folder'}. {_LAYOUTS}")
    with_domain = [image for image, (_, names) in places.items() if len(names) == 2]
    without = [image for image, (part, names) in places.items() if len(names) == 1 and part == "train"]
    if with_domain and without:
        raise BadInput(f"{without[0]} and {with_domain[0]} are at different depths. {_LAYOUTS}")

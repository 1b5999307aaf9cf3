"""Decoded images on this node's disk, shared by all its processes."""

import functools
import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from dail_core.data.images import ImageSet, Integers, Listing, content_id


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dail"
    return Path(os.environ.get("DAIL_CACHE") or default).absolute()


def cached_images(key: str, size: int, read: Callable[[], Listing]) -> ImageSet:
    """The image set under the key. One process decodes it while the others wait."""
    folder = cache_folder() / "images" / key
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                draft = folder.with_suffix(".draft")
                draft.mkdir(exist_ok=True)
                try:
                    _write(draft, size, read())
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    return _open(folder)


def _write(folder: Path, size: int, listing: Listing) -> None:
    ids: list[int] = []
    with (folder / "pixels.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (len(listing.classes), size, size, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in listing.batches:
            file.write(batch.tobytes())
            ids += (content_id(image.tobytes()) for image in batch)
    class_names, labels = _number(listing.classes)
    domain_names, domains = _number(listing.domains)
    np.savez(folder / "index.npz", ids=ids, labels=labels, domains=domains, is_test=listing.is_test)
    (folder / "names.json").write_text(json.dumps({"class_names": class_names, "domain_names": domain_names}))


@functools.lru_cache(maxsize=8)
def _open(folder: Path) -> ImageSet:
    names = json.loads((folder / "names.json").read_text())
    with np.load(folder / "index.npz") as index:
        return ImageSet(
            pixels=np.load(folder / "pixels.npy", mmap_mode="r"),
            class_names=tuple(names["class_names"]),
            domain_names=tuple(names["domain_names"]),
            **index,
        )


def _number(values: Sequence[str]) -> tuple[list[str], Integers]:
    """The distinct names in natural order (2 before 10), and each value's place among them."""
    names = sorted(set(values), key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places[value] for value in values], dtype=np.int64)

"""Images for workers on other nodes. They get the driver's decoded pixels, so they never need the user's files."""

import functools
import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import ray
from filelock import FileLock

from dail_cluster.resources import on_node, this_node
from dail_core.data.images import ImageSet, Pixels
from dail_core.data.stream import SessionImages, Stream, open_stream
from dail_core.machine_cache import cache_folder
from dail_core.settings.data import DataSettings
from dail_core.stages.stage import Source, Stage

BYTES_IN_A_PIECE = 16 * 2**20


@dataclass(frozen=True)
class _CopiedSource(Source):
    home: str
    """The driver's node."""

    def open(self) -> tuple[ImageSet, SessionImages]:
        stream = _copy_of(self.settings, self.evaluate, self.home)
        return stream.images, stream.sessions[self.position]


def for_this_node(stage: Stage, home: str) -> Stage:
    if this_node() == home:
        return stage
    return replace(stage, source=_CopiedSource(**vars(stage.source), home=home))


@functools.lru_cache(maxsize=16)
def _copy_of(settings: DataSettings, evaluate: str, home: str) -> Stream:
    """One worker of the node fetches the pixels while the others wait, and later sweeps find them there."""
    sender: Any = ray.remote(_Sender).options(num_cpus=0, label_selector=on_node(home)).remote(settings, evaluate)
    described: tuple[Stream, str] = ray.get(sender.describe.remote())
    stream, name = described
    shape, dtype = stream.images.pixels.shape[1:], stream.images.pixels.dtype
    path = cache_folder() / "copies" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not _is_intact(path):
            step = max(1, BYTES_IN_A_PIECE // (math.prod(shape) * dtype.itemsize))
            starts = range(0, len(stream.images.ids), step)
            _write(path, (ray.get(sender.pixels.remote(start, start + step)) for start in starts))
    pixels = np.memmap(path, dtype, "r", shape=(len(stream.images.ids), *shape))
    return replace(stream, images=replace(stream.images, pixels=pixels))


def _write(path: Path, pieces: Iterable[Pixels]) -> None:
    checksum = 0
    with (draft := path.with_suffix(".draft")).open("wb") as file:
        for piece in pieces:
            file.write(content := piece.tobytes())
            checksum = zlib.crc32(content, checksum)
    path.with_suffix(".crc").write_text(str(checksum))
    draft.replace(path)


def _is_intact(path: Path) -> bool:
    """A damaged copy would be trained on, and its results stored under the sound images' key."""
    try:
        return zlib.crc32(np.memmap(path, np.uint8, "r").data) == int(path.with_suffix(".crc").read_text())
    except (OSError, ValueError):
        return False


class _Sender:
    """Lives on the driver's node, for one copy."""

    def __init__(self, settings: DataSettings, evaluate: str) -> None:
        self._open = functools.cache(lambda: open_stream(settings, evaluate))

    def describe(self) -> tuple[Stream, str]:
        """The stream without its pixels, and their digest."""
        stream = self._open()
        return replace(stream, images=replace(stream.images, pixels=self.pixels(0, 0))), stream.images.digest

    def pixels(self, start: int, stop: int) -> Pixels:
        return np.array(self._open().images.pixels[start:stop])

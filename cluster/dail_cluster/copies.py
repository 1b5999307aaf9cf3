"""Images for workers on other nodes. They get the driver's decoded pixels, so they never need the user's files."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import ray
from filelock import FileLock

from dail_cluster.resources import on_node
from dail_core.data.cache import cache_folder
from dail_core.data.images import ImageSet, Pixels
from dail_core.data.stream import SessionImages, Stream, open_stream
from dail_core.errors import DailError
from dail_core.settings.data import DataSettings
from dail_core.stages.stage import Source, Stage

BYTES_IN_A_PIECE = 16 * 2**20
_PACED: dict[str, Any] = {"_generator_backpressure_num_objects": 2}


@dataclass(frozen=True)
class _CopiedSource(Source):
    home: str
    """The driver's node."""

    def open(self) -> tuple[ImageSet, SessionImages]:
        stream = _copy_of(self.settings, self.evaluate, self.home)
        return stream.images, stream.sessions[self.position]


def for_this_node(stage: Stage, home: str) -> Stage:
    if ray.get_runtime_context().get_node_id() == home:
        return stage
    return replace(stage, source=_CopiedSource(**vars(stage.source), home=home))


@functools.lru_cache(maxsize=16)
def _copy_of(settings: DataSettings, evaluate: str, home: str) -> Stream:
    """One worker of the node fetches the pixels while the others wait, and later sweeps find them there."""
    at_home: dict[str, Any] = {"num_cpus": 0, "label_selector": on_node(home)}
    describe: Any = ray.remote(**at_home)(_without_pixels)
    described: tuple[Stream, str] = ray.get(describe.remote(settings, evaluate))
    stream, name = described
    path = cache_folder() / "copies" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            send: Any = ray.remote(_pieces).options(**at_home, **_PACED)
            with (draft := path.with_suffix(".draft")).open("wb") as file:
                for piece in send.remote(settings, evaluate, name):
                    file.write(ray.get(piece).data)
            draft.rename(path)
    pixels = np.memmap(path, np.uint8, "r", shape=(len(stream.images.ids), *stream.images.pixels.shape[1:]))
    return replace(stream, images=replace(stream.images, pixels=pixels))


def _without_pixels(settings: DataSettings, evaluate: str) -> tuple[Stream, str]:
    stream = open_stream(settings, evaluate)
    return replace(
        stream, images=replace(stream.images, pixels=np.array(stream.images.pixels[:0]))
    ), stream.images.digest


def _pieces(settings: DataSettings, evaluate: str, digest: str) -> Iterator[Pixels]:
    images = open_stream(settings, evaluate).images
    if images.digest != digest:
        raise DailError(f"The images at {settings.source} changed while they were being copied.")
    step = max(1, BYTES_IN_A_PIECE // images.pixels[0].nbytes)
    for start in range(0, len(images.pixels), step):
        yield np.array(images.pixels[start : start + step])

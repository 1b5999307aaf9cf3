"""A frozen pretrained network's features. Each image goes through it once on a machine, and once in a store."""

import functools
import time
from collections.abc import Callable

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock
from numpy.typing import NDArray

from dail_core import flops
from dail_core.data.images import ImageSet, Integers
from dail_core.devices import PROFILES
from dail_core.errors import DailError
from dail_core.hashing import digest_bytes
from dail_core.machine_cache import cache_folder
from dail_core.models.architecture import Architecture
from dail_core.models.frozen import Frozen
from dail_core.progress import Watch
from dail_core.store.files import Files
from dail_core.training.inputs import Inputs
from dail_core.training.pretrained import pretrained_network

SECONDS_BETWEEN_SAVES = 60.0

Vectors = NDArray[np.float32]


class _Folder:
    """Files of image ids and their features, each named after its content, and what this process has read of them."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.by_id: dict[int, Vectors] = {}

    def missing(self, files: Files, folder: str, ids: Integers) -> Integers:
        names = set(files.sizes(folder))
        if self.names - names:
            # Files were deleted, and the store must again hold all that its runs rest on.
            self.names.clear()
            self.by_id.clear()
        for name in sorted(names - self.names):
            if content := files.read_intact(f"{folder}/{name}"):
                self._note(name, **safetensors.numpy.load(content))
        return np.unique(np.array([image for image in ids.tolist() if image not in self.by_id], np.int64))

    def take(self, ids: Integers) -> Vectors:
        return np.array([self.by_id[image] for image in ids.tolist()])

    def add(self, files: Files, folder: str, ids: Integers, features: Vectors) -> None:
        content = safetensors.numpy.save({"ids": ids, "features": features})
        files.write(f"{folder}/{(name := f'{digest_bytes(content)}.safetensors')}", content)
        self._note(name, ids, features)

    def _note(self, name: str, ids: Integers, features: Vectors) -> None:
        self.names.add(name)
        self.by_id.update(zip(ids.tolist(), features, strict=True))


@functools.lru_cache(maxsize=4)
def _read_so_far(location: str, folder: str) -> _Folder:
    return _Folder()


def frozen_features(
    files: Files, architecture: Architecture, device: torch.device, ids: Integers, images: ImageSet
) -> Vectors:
    """Those that the store lacks come from the machine's cache, or are computed from `images`."""
    folder = architecture.features
    assert folder is not None
    stored = _read_so_far(files.location, folder)
    if len(stored.missing(files, folder, ids)):
        cache = Files(cache_folder() / "features", create=True)
        cached = _read_so_far(cache.location, folder)
        # A node's other workers wait, and then find the features in the store.
        with FileLock(cache_folder() / f"{folder}.lock"):
            if len(missing := stored.missing(files, folder, ids)):
                if len(unseen := cached.missing(cache, folder, missing)):
                    _compute(files, architecture, device, unseen, images, functools.partial(cached.add, cache, folder))
                stored.add(files, folder, missing, cached.take(missing))
    return stored.take(ids)


def _compute(
    files: Files,
    architecture: Architecture,
    device: torch.device,
    wanted: Integers,
    images: ImageSet,
    save: Callable[[Integers, Vectors], None],
) -> None:
    ids, rows, _ = np.intersect1d(images.ids, wanted, return_indices=True)
    if len(ids) < len(wanted):
        raise DailError(
            f"{files.path(str(architecture.features))} has lost the features of {len(wanted) - len(ids):,} exemplars. "
            "Restore that folder, or repeat the run that these exemplars came from."
        )
    network = pretrained_network(files, architecture, frames=False)
    frozen = Frozen(network.to(device, memory_format=torch.channels_last), torch.float32)  # type: ignore[call-overload]
    step, saved, last_save = PROFILES[device.type].decoded_images, 0, time.monotonic()
    unsaved: list[Vectors] = []
    # Each stage counts the features that it needs, whoever computed them.
    with Watch(len(ids), "features") as watch, flops.apart():
        for start in range(0, len(ids), step):
            end = min(start + step, len(ids))
            inputs = Inputs([(images.pixels, rows[start:end])], ids[start:end], architecture, device)
            framed = network.recipe.frame(inputs.take(torch.arange(end - start, device=device)))
            unsaved.append(frozen(framed).cpu().numpy())
            watch.advance(end - start)
            if end == len(ids) or time.monotonic() - last_save > SECONDS_BETWEEN_SAVES:
                save(ids[saved:end], np.concatenate(unsaved))
                unsaved, saved, last_save = [], end, time.monotonic()

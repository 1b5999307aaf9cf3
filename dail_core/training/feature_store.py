"""A frozen pretrained network's features. Each image goes through it once on a machine, and once in a store."""

import contextlib
import copy
import functools
from collections.abc import Callable

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from dail_core import flops
from dail_core.backbones.pretrained import TimmNetwork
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
from dail_core.training.pretrained import for_features_only, pretrained_network

BATCHES_IN_A_SHARE = 4
"""A worker computes and saves so much of the pass at a time."""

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
        return np.array(sorted(set(ids.tolist()).difference(self.by_id)), np.int64)

    def take(self, ids: Integers) -> Vectors:
        # Several times as fast as numpy's ways of joining many short rows.
        joined = bytearray().join(map(self.by_id.__getitem__, ids.tolist()))
        return np.frombuffer(joined, np.float32).reshape(len(ids), -1)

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
    if len(missing := stored.missing(files, folder, ids)):
        cache = Files(cache_folder() / "features", create=True)
        cached = _read_so_far(cache.location, folder)
        if len(unseen := cached.missing(cache, folder, missing)):
            if lost := len(np.setdiff1d(unseen, images.ids)):
                raise DailError(
                    f"{files.path(folder)} has lost the features of {lost:,} exemplars. "
                    "Restore that folder, or repeat the run that these exemplars came from."
                )
            compute = _feature_pass(files, architecture, device, images)
            _share_out(cache, folder, missing, unseen, PROFILES[device.type].decoded_images, compute)
        # A node's other workers wait, and then find the features in the store.
        with FileLock(cache_folder() / f"{folder}.lock"):
            if len(missing := stored.missing(files, folder, ids)):
                stored.add(files, folder, missing, cached.take(missing))
    return stored.take(ids)


def _share_out(
    cache: Files, folder: str, ids: Integers, unseen: Integers, batch: int, compute: Callable[[Integers], Vectors]
) -> None:
    """Workers that want the same images cut the same shares. Each takes those that are free, then awaits the rest."""
    cached = _read_so_far(cache.location, folder)
    shares = {int(it[0]): np.intersect1d(it, unseen) for it in _cut(ids, BATCHES_IN_A_SHARE * batch)}
    shares = {first: share for first, share in shares.items() if len(share)}
    with Watch(len(unseen), "features") as watch:
        for waits in (False, True):
            for first in list(shares):
                with contextlib.suppress(Timeout), FileLock(cache_folder() / folder / f"{first}.lock", blocking=waits):
                    left, features = cached.missing(cache, folder, shares[first]), []
                    watch.advance(len(shares.pop(first)) - len(left))
                    for part in _cut(left, batch):
                        features.append(compute(part))
                        watch.advance(len(part))
                    if features:
                        cached.add(cache, folder, left, np.concatenate(features))


def _cut(ids: Integers, size: int) -> list[Integers]:
    return [ids[start : start + size] for start in range(0, len(ids), size)]


_last_network: dict[str | None, TimmNetwork] = {}
"""Each session brings new images, and building a network takes as long as passing dozens through it."""


def _feature_pass(
    files: Files, architecture: Architecture, device: torch.device, images: ImageSet
) -> Callable[[Integers], Vectors]:
    if architecture.features not in _last_network:
        _last_network.clear()
        _last_network[architecture.features] = for_features_only(pretrained_network(files, architecture, frames=False))
    network = copy.deepcopy(_last_network[architecture.features])
    frozen = Frozen(network.to(device, memory_format=torch.channels_last), torch.float32)  # type: ignore[call-overload]
    known, rows = np.unique(images.ids, return_index=True)

    def compute(ids: Integers) -> Vectors:
        inputs = Inputs([(images.pixels, rows[np.searchsorted(known, ids)])], ids, architecture, device)
        # Each stage counts the features that it needs, whoever computed them.
        with flops.apart():
            return frozen(network.recipe.frame(inputs.take(torch.arange(len(ids), device=device)))).cpu().numpy()

    return compute

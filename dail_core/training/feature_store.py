"""A frozen pretrained network's features. Each image goes through it once in the life of a store."""

import contextlib
import functools
import time
from dataclasses import dataclass, field

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock
from numpy.typing import NDArray

from dail_core.data.cache import cache_folder
from dail_core.data.images import ImageSet, Integers
from dail_core.data.progress import progress_bar
from dail_core.errors import DailError
from dail_core.hashing import digest, digest_bytes
from dail_core.models.architecture import Architecture
from dail_core.models.frozen import Frozen
from dail_core.store.files import Files
from dail_core.training.inputs import Inputs
from dail_core.training.pretrained import pretrained_network

SECONDS_BETWEEN_SAVES = 60.0
_IMAGES_AT_ONCE = {"cpu": 64, "cuda": 512}

Vector = NDArray[np.float32]


@dataclass
class _Read:
    """What this process has read of one folder of features."""

    names: set[str] = field(default_factory=set)
    by_id: dict[int, Vector] = field(default_factory=dict)


@functools.lru_cache(maxsize=2)
def _read_so_far(store: str, folder: str) -> _Read:
    return _Read()


class FeatureStore:
    """Files of image ids and their features, each named after its content."""

    def __init__(self, files: Files, architecture: Architecture, device: torch.device) -> None:
        assert architecture.features is not None
        self.files, self.architecture, self.device, self.folder = files, architecture, device, architecture.features
        self.read = _read_so_far(files.location, self.folder)

    def features(self, ids: Integers, images: ImageSet) -> Vector:
        """Those that the store lacks are computed from `images`."""
        if len(self._missing(ids)):
            cache_folder().mkdir(parents=True, exist_ok=True)
            # A node's other workers wait, and then find the features in the store.
            with FileLock(cache_folder() / f"features-{digest(self.files.location, self.folder)}.lock"):
                if len(missing := self._missing(ids)):
                    self._compute(missing, images)
        return np.stack([self.read.by_id[image] for image in ids.tolist()])

    def _missing(self, ids: Integers) -> Integers:
        names = set(self.files.sizes(self.folder))
        if self.read.names - names:
            # Files were deleted, and the store must again hold all that its runs rest on.
            self.read.names.clear()
            self.read.by_id.clear()
        for name in sorted(names - self.read.names):
            with contextlib.suppress(FileNotFoundError):
                content = self.files.read(f"{self.folder}/{name}")
                if name == _name_of(content):
                    self._note(name, **safetensors.numpy.load(content))
        return np.unique(np.array([image for image in ids.tolist() if image not in self.read.by_id], np.int64))

    def _compute(self, wanted: Integers, images: ImageSet) -> None:
        ids, rows, _ = np.intersect1d(images.ids, wanted, return_indices=True)
        if len(ids) < len(wanted):
            raise DailError(
                f"{self.files.path(self.folder)} has lost the features of {len(wanted) - len(ids):,} exemplars. "
                "Restore that folder, or repeat the run that these exemplars came from."
            )
        network = pretrained_network(self.files, self.architecture, frames=False)
        frozen = Frozen(network.to(self.device, memory_format=torch.channels_last), torch.float32)  # type: ignore[call-overload]
        step, saved, last_save = _IMAGES_AT_ONCE[self.device.type], 0, time.monotonic()
        unsaved: list[Vector] = []
        with progress_bar("features", len(ids), " images") as bar:
            for start in range(0, len(ids), step):
                end = min(start + step, len(ids))
                parts = [(images.pixels, rows[start:end])]
                inputs = Inputs(parts, ids[start:end], self.architecture, self.device, torch.float32)
                framed = network.recipe.frame(inputs.take(torch.arange(end - start, device=self.device)))
                unsaved.append(frozen(framed).cpu().numpy())
                bar.update(end - start)
                if end == len(ids) or time.monotonic() - last_save > SECONDS_BETWEEN_SAVES:
                    self._save(ids[saved:end], np.concatenate(unsaved))
                    unsaved, saved, last_save = [], end, time.monotonic()

    def _save(self, ids: Integers, features: Vector) -> None:
        content = safetensors.numpy.save({"ids": ids, "features": features})
        self.files.write(f"{self.folder}/{_name_of(content)}", content)
        self._note(_name_of(content), ids, features)

    def _note(self, name: str, ids: Integers, features: Vector) -> None:
        self.read.names.add(name)
        self.read.by_id.update(zip(ids.tolist(), features, strict=True))


def _name_of(content: bytes) -> str:
    return f"{digest_bytes(content)}.safetensors"

"""The memory as it is stored: with its pixels, so that a run can go on without the data it came from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from dail_core.data.images import Integers, Pixels
from dail_core.store.blobs import Blob, read_blob, write_blob
from dail_core.store.files import Files, ReadOnlyFiles


@dataclass(frozen=True)
class Exemplars:
    pixels: Pixels
    ids: Integers
    labels: Integers
    domains: Integers
    """For the `cells` table only."""
    arrivals: Integers
    """The session that brought each."""
    components: Integers

    @classmethod
    def load(cls, files: ReadOnlyFiles, blob: Blob | None, image_size: int) -> Self:
        if blob is None:
            return cls(np.empty((0, image_size, image_size, 3), np.uint8), *np.empty((5, 0), np.int64))
        return cls(**safetensors.numpy.load(read_blob(files, blob)))

    def save(self, files: Files) -> Blob | None:
        return write_blob(files, safetensors.numpy.save(vars(self))) if len(self.ids) else None

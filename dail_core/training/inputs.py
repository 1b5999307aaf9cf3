"""Images as the network takes them."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dail_core.data.images import Integers, Pixels
from dail_core.models.architecture import Architecture
from dail_core.training.augment import AUGMENTATIONS

LARGEST_RESIDENT_BYTES = 2**30
FEATURES_AHEAD = 8192
_BYTES_AHEAD = {"cpu": 1024 * 32 * 32 * 3, "cuda": 8192 * 32 * 32 * 3}


class Inputs:
    """Chosen rows of some pixel arrays. They are held on the device if they are few, and streamed to it otherwise."""

    def __init__(
        self,
        parts: Sequence[tuple[Pixels, Integers]],
        ids: Integers,
        architecture: Architecture,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.parts, self.ids, self.device, self.dtype = parts, ids, device, dtype
        self.image_shape = (architecture.image_size, architecture.image_size, 3)
        # As whole images: broadcast along three channels that lie last, a CPU would not vectorise.
        self.mean, self.std = (
            torch.tensor(values, device=device).repeat(*self.image_shape[:2], 1).permute(2, 0, 1)
            for values in (architecture.mean, architecture.std)
        )
        image_bytes = int(np.prod(self.image_shape))
        self.ahead = max(1, _BYTES_AHEAD[device.type] // image_bytes)
        """How many images to prepare in one go."""
        self._resident: Tensor | None = None
        self._fits = len(ids) * image_bytes <= LARGEST_RESIDENT_BYTES

    def __len__(self) -> int:
        return len(self.ids)

    def pixels(self, places: Integers) -> Pixels:
        pixels = np.empty((len(places), *self.image_shape), dtype=np.uint8)
        start = 0
        for array, rows in self.parts:
            inside = (start <= places) & (places < start + len(rows))
            pixels[inside] = self._read(array, rows[places[inside] - start])
            start += len(rows)
        return pixels

    def _read(self, array: Pixels, rows: Integers) -> Pixels:
        return array[rows]

    def take(self, places: Tensor, augment: str = "none") -> Tensor:
        """Normalised images, channels last."""
        if self._fits and self._resident is None:
            self._resident = torch.from_numpy(self.pixels(np.arange(len(self)))).to(self.device)
        if self._resident is None:
            pixels = torch.from_numpy(self.pixels(places.cpu().numpy())).to(self.device)
        else:
            pixels = self._resident.index_select(0, places)
        images = AUGMENTATIONS[augment](pixels).sub_(self.mean).div_(self.std)
        return images.to(self.dtype, memory_format=torch.channels_last)


class FeatureInputs(Inputs):
    """Under a frozen pretrained network, its features take the images' place, and their pixels are thumbnails."""

    def __init__(self, images: Inputs, features: Tensor, thumbnail_size: int) -> None:
        vars(self).update(vars(images))
        self.features, self.ahead = features.to(self.device, self.dtype), FEATURES_AHEAD
        self.image_shape = (thumbnail_size, thumbnail_size, 3)

    def take(self, places: Tensor, augment: str = "none") -> Tensor:
        return self.features.index_select(0, places)

    def _read(self, array: Pixels, rows: Integers) -> Pixels:
        if array.shape[1:] == self.image_shape:
            return array[rows]
        thumbnails = [Image.fromarray(array[row]).resize(self.image_shape[:2], Image.Resampling.BOX) for row in rows]
        return np.array(thumbnails, np.uint8).reshape(-1, *self.image_shape)

"""Images as the network takes them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dail_core.augmentations.base import as_floats
from dail_core.data.images import Integers, Pixels
from dail_core.devices import PROFILES
from dail_core.models.architecture import Architecture

LARGEST_RESIDENT_BYTES = 2**30
FEATURES_AHEAD = 8192


class Inputs:
    """Chosen rows of some pixel arrays. They are held on the device if they are few, and streamed to it otherwise."""

    def __init__(
        self,
        parts: Sequence[tuple[Pixels, Integers]],
        ids: Integers,
        architecture: Architecture,
        device: torch.device,
    ) -> None:
        self.parts, self.ids, self.device = parts, ids, device
        self.image_shape = (architecture.image_size, architecture.image_size, 3)
        self.channels = architecture.channels
        # As whole images: broadcast along three channels that lie last, a CPU would not vectorise.
        self.mean, self.std = (
            torch.tensor(values, device=device).repeat(*self.image_shape[:2], 1).permute(2, 0, 1)
            for values in (architecture.mean, architecture.std)
        )
        self._first_mean, self._first_std = architecture.mean[0], architecture.std[0]
        self.ahead = max(1, PROFILES[device.type].pixels_ahead // architecture.image_size**2)
        """How many images to prepare in one go."""
        self._resident: Tensor | None = None
        self.is_resident = len(ids) * architecture.image_size**2 * self.channels <= LARGEST_RESIDENT_BYTES

    def __len__(self) -> int:
        return len(self.ids)

    def pixels(self, places: Integers, channels: int = 3) -> Pixels:
        pixels = np.empty((len(places), *self.image_shape[:2], channels), dtype=np.uint8)
        start = 0
        for array, rows in self.parts:
            inside = (start <= places) & (places < start + len(rows))
            pixels[inside] = self._read(array, rows[places[inside] - start], channels)
            start += len(rows)
        return pixels

    def _read(self, array: Pixels, rows: Integers, channels: int) -> Pixels:
        return array[rows, ..., :channels]

    def take(self, places: Tensor, augment: Callable[[Tensor], Tensor] = as_floats) -> Tensor:
        """Normalised images, channels last."""
        if self.is_resident and self._resident is None:
            self._resident = torch.from_numpy(self.pixels(np.arange(len(self)), self.channels)).to(self.device)
        if self._resident is None:
            pixels = torch.from_numpy(self.pixels(places.cpu().numpy(), self.channels)).to(self.device)
        else:
            pixels = self._resident.index_select(0, places)
        if self.channels == 1:  # it stands for all three, and is not copied
            return augment(pixels).sub_(self._first_mean).div_(self._first_std).expand(-1, 3, -1, -1)
        images = augment(pixels).sub_(self.mean).div_(self.std)
        return images.contiguous(memory_format=torch.channels_last)


class FeatureInputs(Inputs):
    """Under a frozen pretrained network, its features take the images' place, and their pixels are thumbnails."""

    def __init__(self, images: Inputs, features: Tensor, thumbnail_size: int) -> None:
        vars(self).update(vars(images))
        self.features, self.ahead = features.to(self.device), FEATURES_AHEAD
        self.image_shape, self.is_resident = (thumbnail_size, thumbnail_size, 3), True

    def take(self, places: Tensor, augment: Callable[[Tensor], Tensor] = as_floats) -> Tensor:
        return self.features.index_select(0, places)

    def _read(self, array: Pixels, rows: Integers, channels: int) -> Pixels:
        if array.shape[1:] == self.image_shape:
            return array[rows]
        thumbnails = [Image.fromarray(array[row]).resize(self.image_shape[:2], Image.Resampling.BOX) for row in rows]
        return np.array(thumbnails, np.uint8).reshape(-1, *self.image_shape)


class VectorInputs(FeatureInputs):
    """Ready-made features, which are also what the memory keeps."""

    def __init__(self, inputs: Inputs) -> None:
        self._vectors = np.concatenate([array[rows] for array, rows in inputs.parts if len(rows)])
        super().__init__(inputs, torch.from_numpy(self._vectors), 1)

    def pixels(self, places: Integers, channels: int = 3) -> Pixels:
        return self._vectors[places]

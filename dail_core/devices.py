"""The sizes of work that suit a device. A CPU is fastest while activations stay in its cache, a GPU when it is full."""

from typing import NamedTuple

_SMALL_IMAGE = 32 * 32


class Profile(NamedTuple):
    frozen_pixels: int
    """In one pass of a frozen network, if that comes to a number of images between the next two."""
    fewest_frozen: int
    most_frozen: int
    pixels_ahead: int
    """Augmented in one go, ahead of the steps."""
    decoded_images: int
    """In one pass over images that are read from disk."""

    def frozen_images(self, pixels: int) -> int:
        return min(self.most_frozen, max(self.fewest_frozen, self.frozen_pixels // pixels))


PROFILES = {
    "cpu": Profile(64 * _SMALL_IMAGE, 8, 64, 1024 * _SMALL_IMAGE, 64),
    "cuda": Profile(1024 * _SMALL_IMAGE, 128, 1024, 8192 * _SMALL_IMAGE, 512),
}

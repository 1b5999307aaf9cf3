"""Grey images with more than 8 bits, whose files do not say which value is white."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dail_core.data.images import PixelRange

_USUAL_WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))


def deep_values(image: Image.Image) -> NDArray[np.float32] | None:
    """None for an image of 8 bits."""
    if not image.mode.startswith(("I", "F")):
        return None
    return np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)


def range_for(extremes: Sequence[PixelRange]) -> PixelRange:
    """The narrowest usual range that holds every image, so that a few more images seldom change it."""
    darkest, brightest = min(low for low, _ in extremes), max(high for _, high in extremes)
    return min(darkest, 0.0), float(next((white for white in _USUAL_WHITES if brightest <= white), brightest))


def to_eight_bits(values: NDArray[np.float32], is_float: bool, pixel_range: PixelRange | None) -> Image.Image:
    """Without a range, as a viewer shows it."""
    black, white = pixel_range or (0, 65535 if not is_float else 1 if values.max() <= 1 else 255)
    return Image.fromarray(np.rint(((values - black) / (white - black)).clip(0, 1) * 255).astype(np.uint8))

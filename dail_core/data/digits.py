"""The built-in image set: scikit-learn's 1,797 handwritten digits, drawn in four generated styles.

The digits are from "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, 1998). Each appears in
every style, and is on the same side of any hold-out in all of them.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dail_core.data.images import Pixels
from dail_core.data.listing import Entry, Listing

Planes = NDArray[np.float64]
"""Values from 0 to 1, as (count, height, width, channels)."""

TEST_EVERY = 3


def _pen(ink: Planes, random: np.random.Generator) -> Planes:
    """Dark blue on paper."""
    return np.asarray((1 - ink) * random.uniform(0.85, 1, (len(ink), 1, 1, 3)) + ink * np.array([0.05, 0.05, 0.35]))


def _neon(ink: Planes, random: np.random.Generator) -> Planes:
    """A glowing outline on black, lying on its side."""
    outline = np.exp(-(((ink - 0.45) / 0.18) ** 2))
    return np.rot90(outline, axes=(1, 2)) * random.uniform((0.1, 0.7, 0.3), (0.5, 1, 1), (len(ink), 1, 1, 3))


def _fabric(ink: Planes, random: np.random.Generator) -> Planes:
    """Light thread on red stripes, upside down."""
    steps = np.linspace(0, 1, ink.shape[1])
    angle, phase = random.uniform(0, 2 * np.pi, (2, len(ink), 1, 1))
    stripes = np.sin(25 * (np.cos(angle) * steps[:, None] + np.sin(angle) * steps) + phase)[..., None]
    ink = np.rot90(ink, 2, axes=(1, 2))
    return np.asarray((1 - ink) * (0.6 + 0.3 * stripes) * np.array([0.9, 0.2, 0.15]) + ink * np.array([1, 0.95, 0.6]))


def _static(ink: Planes, random: np.random.Generator) -> Planes:
    """A grey mirror image under television noise."""
    return (0.25 + 0.5 * ink[:, :, ::-1] + random.normal(0, 0.12, ink.shape)).repeat(3, axis=3)


STYLES: dict[str, Callable[[Planes, np.random.Generator], Planes]] = {
    "pen": _pen,
    "neon": _neon,
    "fabric": _fabric,
    "static": _static,
}


def read_digits(size: int) -> Listing:
    from sklearn.datasets import load_digits

    source = load_digits()
    enlarged = [
        Image.fromarray(np.float32(d / 16)).resize((size, size), Image.Resampling.BICUBIC) for d in source.images
    ]
    ink = np.array(enlarged, dtype=np.float64).clip(0, 1)[..., None]
    is_test = np.zeros(len(ink), dtype=bool)
    for digit in range(10):
        is_test[np.flatnonzero(source.target == digit)[::TEST_EVERY]] = True
    random = np.random.default_rng(0)
    entries = [
        Entry(f"digit {row} in {style}", str(digit), style, "test" if is_test[row] else "train", origin=f"digit {row}")
        for style in STYLES
        for row, digit in enumerate(source.target)
    ]
    return Listing(entries, (image for draw in STYLES.values() for image in _to_pixels(draw(ink, random))))


def _to_pixels(planes: Planes) -> Pixels:
    return np.asarray(np.rint(planes.clip(0, 1) * 255), dtype=np.uint8)

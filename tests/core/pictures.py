"""A folder of images that any network tells apart at once: the class is the colour, the domain the brightness."""

import numpy as np
from PIL import Image

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}
QUICK = {"data.image_size": 8, "mixture.m": 2, "memory.size": 24, "train.epochs": 8, "train.batch_size": 16}


def paint(folder, classes=("blue", "green", "red"), brightness=200, count=10):
    """Fills class/image folders."""
    for name in classes:
        (folder / name).mkdir(parents=True)
        noise = np.random.default_rng([brightness, *COLOURS[name]]).integers(0, 30, (count, 12, 16, 3))
        for number, pixels in enumerate(noise + brightness * np.array(COLOURS[name])):
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


def two_domains(folder):
    paint(folder / "bright")
    paint(folder / "dim", brightness=150)
    return folder

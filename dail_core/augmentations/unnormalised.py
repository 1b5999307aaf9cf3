"""Images as they are, with values from 0 to 1, as the MNIST protocols take them."""

from dail_core.augmentations.base import Augmentation


class Unnormalised(Augmentation):
    title = "none, from 0 to 1"
    mean = (0.0, 0.0, 0.0)
    std = (1.0, 1.0, 1.0)
    changes_images = False

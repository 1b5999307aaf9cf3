"""Images as they are."""

from dail_core.augmentations.base import Augmentation


class NoAugmentation(Augmentation):
    title = "none"
    changes_images = False

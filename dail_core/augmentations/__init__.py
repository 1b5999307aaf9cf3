"""One module for each augmentation, named as in `data.augment`. They act on whole batches, on the device."""

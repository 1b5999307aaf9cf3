"""Classifying image files."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dail_core.data.decode import Picture, decode_all, unreadable_error
from dail_core.data.listing import Entry, Listing
from dail_core.data.paths import files_below, is_image
from dail_core.devices import PROFILES
from dail_core.errors import BadInput
from dail_core.inference.classifier import Classifier
from dail_core.progress import Watch
from dail_core.user_paths import user_path


class Prediction(NamedTuple):
    path: str
    class_name: str
    component: int | None
    """The nearest of that class's components, counting from 0. None without the mixture."""
    score: float


def image_files(places: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Files as they are given, and the images anywhere below folders."""
    found: list[Path] = []
    for path in (user_path(place) for place in places):
        if not path.exists():
            raise BadInput(f"{path} does not exist. Give image files, or folders that hold some.")
        if not path.is_dir():
            found.append(path)
        elif below := [file for file in files_below(path) if is_image(file)]:
            found += below
        else:
            raise BadInput(f"{path} holds no images. Give image files, or folders that hold some.")
    return found


@torch.no_grad()
def classify(classifier: Classifier, paths: list[Path], device: str) -> list[Prediction]:
    architecture, classifier = classifier.architecture, classifier.to(device)
    listing = Listing([Entry(str(path), "") for path in paths], paths)
    pixel_range = (architecture.pixel_range[0], architecture.pixel_range[1]) if architecture.pixel_range else None
    decoded = zip(paths, decode_all(listing, architecture.image_size, architecture.resize, pixel_range), strict=True)
    predictions: list[Prediction] = []
    unreadable: list[str] = []
    with Watch(len(paths), "predicting") as watch:
        while batch := list(islice(decoded, PROFILES[device].decoded_images // 4)):
            unreadable += (str(image) for _, image in batch if isinstance(image, BadInput))
            if not unreadable:
                pixels = np.stack([image.pixels for _, image in batch if isinstance(image, Picture)])
                scores, components = classifier(torch.from_numpy(pixels).to(device))
                best = (values.tolist() for values in (*scores.max(dim=1), components))
                predictions += (
                    Prediction(str(path), classifier.classes[label], part if classifier.has_components else None, score)
                    for (path, _), score, label, part in zip(batch, *best, strict=True)
                )
            watch.advance(len(batch))
    if unreadable:
        raise unreadable_error(unreadable)
    return predictions

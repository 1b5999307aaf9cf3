"""Classifying images."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dail_core.data.decode import Picture, decode_all, unreadable_error
from dail_core.data.images import ImageSet, Integers
from dail_core.data.listing import Entry, Listing
from dail_core.data.paths import files_below, is_image
from dail_core.devices import PROFILES
from dail_core.errors import BadInput
from dail_core.inference.classifier import Classifier
from dail_core.models.frozen import VECTORS_AT_ONCE
from dail_core.progress import Watch
from dail_core.user_paths import user_path


class Prediction(NamedTuple):
    path: str
    class_name: str
    component: int | None
    """The nearest of that class's components, counting from 0. None without the mixture."""
    score: float
    probability: float
    top: dict[str, float]
    """The probabilities of the best classes, the best first."""


class Predictions(list[Prediction]):
    unreadable: dict[str, str]
    """The files that were skipped, each with the reason."""


def image_files(places: Iterable[str | os.PathLike[str]]) -> Listing:
    """Files as they are given, and the images anywhere below folders."""
    found: list[Path] = []
    for path in (user_path(place) for place in places):
        if not path.exists() and not path.is_symlink():
            raise BadInput(f"{path} does not exist. Give image files, or folders that hold some.")
        if not path.is_dir():
            found.append(path)
        elif below := [file for file in files_below(path) if is_image(file)]:
            found += below
        else:
            raise BadInput(f"{path} holds no images. Give image files, or folders that hold some.")
    return Listing([Entry(str(path), "") for path in found], found)


def classify(classifier: Classifier, listing: Listing, device: str, top: int, *, skip_unreadable: bool) -> Predictions:
    architecture, classifier = classifier.architecture, classifier.to(device)
    pixel_range = (architecture.pixel_range[0], architecture.pixel_range[1]) if architecture.pixel_range else None
    pictures = decode_all(listing, architecture.image_size, architecture.resize, pixel_range)
    decoded = zip((entry.name for entry in listing.entries), pictures, strict=True)
    predictions = Predictions()
    unreadable: dict[str, str] = {}
    predictions.unreadable = unreadable
    with Watch(len(listing.entries), "predicting") as watch:
        while batch := list(islice(decoded, _rows_at_once(classifier, device))):
            unreadable |= {name: str(image) for name, image in batch if isinstance(image, BadInput)}
            readable = [(name, image) for name, image in batch if isinstance(image, Picture)]
            if readable and (skip_unreadable or not unreadable):
                predictions += _predictions(classifier, readable, device, top)
            watch.advance(len(batch))
    if unreadable and not (skip_unreadable and predictions):
        remedy = "" if skip_unreadable else "\n--skip-unreadable goes on past such files."
        raise BadInput(f"{unreadable_error(list(unreadable.values()))}{remedy}")
    return predictions


@torch.no_grad()
def predicted_labels(classifier: Classifier, images: ImageSet, rows: Integers, device: str) -> Integers:
    classifier, step, found = classifier.to(device), _rows_at_once(classifier, device), []
    with Watch(len(rows), "evaluating") as watch:
        for start in range(0, len(rows), step):
            pixels = torch.from_numpy(np.array(images.pixels[rows[start : start + step]])).to(device)
            found.append(classifier.head.scores(classifier.features(pixels)).argmax(dim=1).cpu())
            watch.advance(len(pixels))
    return torch.cat(found).numpy()


def _rows_at_once(classifier: Classifier, device: str) -> int:
    return VECTORS_AT_ONCE if classifier.architecture.vector_width else PROFILES[device].decoded_images // 4


@torch.no_grad()
def _predictions(classifier: Classifier, images: list[tuple[str, Picture]], device: str, top: int) -> list[Prediction]:
    for shape in {image.pixels.shape for _, image in images}:
        classifier.architecture.check_inputs(shape)
    features = classifier.features(torch.from_numpy(np.stack([image.pixels for _, image in images])).to(device))
    scores = classifier.head.scores(features)
    # Stable, so that of equal scores the first is the one that `argmax` takes.
    ranked = scores.argsort(dim=1, descending=True, stable=True)[:, :top]
    chances = classifier.probabilities(features, scores).gather(1, ranked)
    components = classifier.head.nearest_components(features, ranked[:, 0])
    columns = (it.tolist() for it in (ranked, chances, components, scores.amax(dim=1)))
    classes = classifier.classes
    return [
        Prediction(
            path=name,
            class_name=classes[labels[0]],
            component=component if classifier.has_components else None,
            score=score,
            probability=shares[0],
            top={classes[label]: share for label, share in zip(labels, shares, strict=True)},
        )
        for (name, _), labels, shares, component, score in zip(images, *columns, strict=True)
    ]

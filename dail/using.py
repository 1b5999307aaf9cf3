"""`dail.predict` and `dail.export`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from dail_core.data.objects import Data, is_in_memory, unlabelled
from dail_core.errors import BadInput
from dail_core.inference.classifier import load_classifier
from dail_core.inference.export import check_target, write_program
from dail_core.inference.predict import Predictions, classify, image_files
from dail_core.outputs import output_path
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.files import Location
from dail_core.store.reader import Results


def predict(
    run_id: str,
    images: Location | Iterable[Location] | Data,
    *,
    store: Location = "results",
    top: int = 1,
    skip_unreadable: bool = False,
    device: DeviceChoice = "auto",
    model_file: Location | Sequence[Location] | None = None,
) -> Predictions:
    """Classifies image files, the images below folders, or the rows of an array, a data set or a table.

    Each prediction has the probabilities of the `top` classes. With `skip_unreadable`, files that cannot be read are
    left out and named in the result's `unreadable`. `model_file` holds the model's parts that are yours.
    """
    if not isinstance(top, int) or top < 1:
        raise BadInput(f"top = {top!r}: give a whole number, 1 or more.")
    if is_in_memory(images):
        listing = unlabelled(images)
    else:
        listing = image_files([images] if isinstance(images, str | os.PathLike) else images)
    backend = Backend.detect(device)
    classifier = load_classifier(Results(store), run_id, model_file)
    return classify(classifier, listing, backend.device, top, skip_unreadable=skip_unreadable)


def export(
    run_id: str,
    output: Location | None = None,
    *,
    store: Location = "results",
    model_file: Location | Sequence[Location] | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes the run's model for `torch.export.load`, by default to RUN_ID.pt2, and returns its path."""
    results = Results(store)
    full_id = results.run(run_id)["run_id"]
    path = output_path(output or f"{full_id}.pt2")
    check_target(path, overwrite=overwrite)
    write_program(load_classifier(results, full_id, model_file), full_id, path)
    return path

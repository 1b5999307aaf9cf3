"""`dail.evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dail.evaluation import Evaluation, evaluation_of
from dail_core.config import anchor_paths
from dail_core.data.objects import Data, as_source
from dail_core.inference.checks import stored_state
from dail_core.inference.classifier import load_classifier
from dail_core.inference.predict import predicted_labels
from dail_core.runs.exam import Part, set_exam
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.files import Location
from dail_core.store.reader import Results


def evaluate(
    run_id: str,
    source: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location = "results",
    part: Part = "auto",
    keep_trained: bool = False,
    skip_unreadable: bool = False,
    device: DeviceChoice = "auto",
    model_file: Location | Sequence[Location] | None = None,
) -> Evaluation:
    """Scores a finished run's model on labelled images, by class and domain, with a confusion matrix.

    `source` is anything that `data.source` takes, and `settings` say how to read it. By default its test part is
    scored, or all of it if it has no parts, without the images that the run was trained on.
    """
    results, backend = Results(store), Backend.detect(device)
    row, state = results.run(run_id), stored_state(results, run_id)
    classifier = load_classifier(results, run_id, model_file)
    given = anchor_paths({**(settings or {}), "data.source": as_source(source)}, Path())
    exam = set_exam(results, row, state, given, part, keep_trained=keep_trained, skip_unreadable=skip_unreadable)
    predicted = predicted_labels(classifier, exam.images, exam.rows, backend.device)
    return evaluation_of(row["run_id"], state.classes, exam.images, exam.rows, predicted, exam.notes)

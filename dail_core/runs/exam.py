"""Which labelled images a stored run is scored on."""

import json
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from dail_core.config import resolve
from dail_core.data.decode import unreadable_error
from dail_core.data.images import ImageSet, Integers, Mask
from dail_core.data.names import check_spellings, some_of
from dail_core.data.sources import looking_once, open_source
from dail_core.data.stream import Stream
from dail_core.errors import BadInput
from dail_core.models.architecture import Architecture
from dail_core.runs.origins import earlier_sources
from dail_core.settings import Flat
from dail_core.settings.data import DataSettings
from dail_core.store.reader import Results
from dail_core.store.stages import Row
from dail_core.store.state import State

Part = Literal["auto", "test", "validation", "train", "all"]

READING = tuple(f"data.{name}" for name in ("source", "class_column", "domain_column", "parts", "pixel_range"))
"""The settings that say how the source is read. All else is fixed by the model."""


@dataclass(frozen=True)
class Exam:
    images: ImageSet
    rows: Integers
    notes: list[str]


def set_exam(
    results: Results, row: Row, state: State, given: Flat, part: Part, *, keep_trained: bool, skip_unreadable: bool
) -> Exam:
    """`given` holds data.source, and how to read it."""
    if part not in get_args(Part):
        raise BadInput(f"part = {part!r}: choose from {', '.join(get_args(Part))}.")
    if fixed := [name for name in given if name not in READING]:
        raise BadInput(f"{fixed[0]} has no say in scoring a stored model. These have: {', '.join(READING[1:])}.")
    settings = _reading(row, state, given)
    with looking_once():
        decoded = open_source(settings)
        if decoded.unreadable and not skip_unreadable:
            raise BadInput(f"{unreadable_error(decoded.unreadable)}\n--skip-unreadable goes on past such files.")
        Architecture.from_stored(state.architecture).check_inputs(decoded.images.pixels.shape[1:])
        sources = list(earlier_sources(results, row, list(state.domains)))
    own = sources[0][1] if settings == DataSettings.of_stored_run(row) else None
    # Only its own stream has the domains and labels that a run made of its source.
    images = own.images if own else decoded.images
    chosen, notes = _part_of(images, part)
    notes += [*decoded.notes, *(f"Skipped: {problem}" for problem in decoded.unreadable)]

    trained = chosen & np.isin(images.ids, _trained_ids(results, row, sources))
    if trained.any():
        fate = "flatter its accuracy" if keep_trained else "are left out (--keep-trained scores them too)"
        notes.append(f"The run was trained on {trained.sum():,} of these images, which {fate}.")
    if lost := [earlier["data.source"] for earlier, stream in sources if not stream]:
        notes.append(f"{lost[0]} is gone or has changed, so only the run's exemplars are known as its training images.")
    if not (chosen := chosen if keep_trained else chosen & ~trained).any():
        raise BadInput("The run was trained on all of these images. Give others, or add --keep-trained.")
    return Exam(images, np.flatnonzero(chosen), notes + _notes_on_classes(images, chosen, state))


def _reading(row: Row, state: State, given: Flat) -> DataSettings:
    """The run's own source is read as the run read it."""
    stored = DataSettings.of_stored_run(row)
    of_model = {"data.image_size": stored.image_size, "data.resize": stored.resize}
    settings = resolve(of_model | {"data.pixel_range": state.architecture.get("pixel_range")}, given).data
    if settings.source != stored.source:
        return settings
    return stored.model_copy(update=settings.model_dump(include={name.removeprefix("data.") for name in given}))


def _part_of(images: ImageSet, part: Part) -> tuple[Mask, list[str]]:
    everything = np.ones(len(images.ids), bool)
    parts = {"test": images.is_test, "validation": ~images.is_train & ~images.is_test, "train": images.is_train}
    if part == "auto":
        for name in ("test", "validation"):
            if parts[name].any() and not parts[name].all():
                return parts[name], [f"Only the source's {name} part is scored (--part all takes every image)."]
    if not (chosen := parts.get(part, everything)).any():
        raise BadInput(f"part = {part!r}, but the source has no such part. Leave it out.")
    return chosen, []


def _trained_ids(results: Results, row: Row, sources: list[tuple[Row, Stream | None]]) -> Integers:
    pairs = {tuple(pair) for session in json.loads(row["split"]) for pair in session}
    ids = [results.exemplars(row["run_id"]).get("ids", np.zeros(0, np.int64))]
    for stream in (stream for _, stream in sources if stream):
        images = stream.images
        by_pair = images.rows_by_pair(np.isin(np.arange(len(images.ids)), stream.sessions[0].train))
        ids += (images.ids[rows] for pair, rows in by_pair.items() if pair in pairs)
    return np.concatenate(ids, dtype=np.int64)


def _notes_on_classes(images: ImageSet, chosen: Mask, state: State) -> list[str]:
    present = [images.class_names[label] for label in np.unique(images.labels[chosen])]
    check_spellings(present, "The run and these images have the classes", state.classes)
    known = set(state.classes)
    if not (unknown := [name for name in present if name not in known]):
        return []
    if len(unknown) == len(present):
        raise BadInput(
            f"The model knows none of the classes {some_of(unknown, limit=5)}. "
            f"It knows {some_of(state.classes, limit=5)}. "
            "Give images under those names, or name their column with data.class_column."
        )
    count = (chosen & np.isin(images.class_names, unknown)[images.labels]).sum()
    return [
        f"{count:,} images are of classes that the model does not know: {some_of(unknown, limit=5)}. "
        "They are in the confusion matrix, and in no accuracy."
    ]

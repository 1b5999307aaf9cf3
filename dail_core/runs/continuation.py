"""A finished run's next session, from images that have arrived since. It needs only those and the store."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dail_core.config import resolve
from dail_core.config.defaults import on_split
from dail_core.config.stored import carried_over
from dail_core.data.images import ImageSet, Integers, Pair
from dail_core.data.names import check_spellings
from dail_core.data.stream import SessionImages
from dail_core.errors import BadInput
from dail_core.inference.checks import model_parts, stored_state
from dail_core.machine_cache import cache_folder
from dail_core.models.architecture import Architecture
from dail_core.runs.origins import ONE_SESSION, earlier_sources, open_whole
from dail_core.runs.plan import Earlier, RunPlan
from dail_core.settings import Flat, Settings
from dail_core.settings.data import OF_ONE_SOURCE, DataSettings
from dail_core.stages.backend import Backend
from dail_core.stages.stage import OpenSource
from dail_core.store.reader import Results
from dail_core.store.schema import RUN_TABLES
from dail_core.store.stages import Row
from dail_core.user_paths import PLACES

_BUILT_INTO_THE_MODEL = (
    "model.",
    "method.name",
    "method.head",
    "method.read_out",
    "mixture.enabled",
    "data.image_size",
    "data.resize",
    "evaluate",
)
_IMAGES_AT_ONCE = 1024


def plan_continuation(results: Results, run_id: str, given: Flat, backend: Backend) -> RunPlan:
    """`given` holds data.source, and whatever else differs from the finished run's settings."""
    row, state = results.run(run_id), stored_state(results, run_id)
    named = [it for name, it in given.items() if name in ("model.file", "method.file") or isinstance(it, type)]
    model_parts(results.files, Architecture.from_stored(state.architecture), [it for it in named if it])
    settings = _settings(row, state.architecture.get("pixel_range"), given)
    rows = {table: results.table(table, [row["run_id"]]).to_pylist() for table in RUN_TABLES}

    new = open_whole(settings.data, settings.evaluate, named=True)
    Architecture.from_stored(state.architecture).check_inputs(new.images.pixels.shape[1:])
    (session,) = new.sessions
    check_spellings((name for name, _ in session.pairs), "The run and the new images have the classes", state.classes)
    tested = {(cell["class"], cell["domain"]) for cell in rows["cells"] if cell["test_images"]}
    old = [_Rows(images, held) for images, held in _old_holdouts(results, row, tested)]
    images, session = _joined(new.images, session, old)
    absent = tested - set(images.rows_by_pair(np.isin(np.arange(len(images.ids)), session.holdout)))
    source = OpenSource(settings.data, settings.evaluate, 0, images, session)
    settings = on_split(settings, [*json.loads(row["split"]), session.pairs])
    return RunPlan(settings, backend, new, Earlier(row, state, rows, len(absent), source))


def _settings(row: Row, pixel_range: list[float] | None, given: Flat) -> Settings:
    if row.get("method.file") and not given.get("method.file"):
        raise BadInput(f"The method {row['method.name']} comes from a Python file. Name that file with --method.file.")
    one_session = {f"data.{name}": value for name, value in ONE_SESSION.items()} | {"train.workers": 1}
    reading = {"data.holdout_by": DataSettings.of_stored_run(row).holdout_by, "data.pixel_range": pixel_range}
    # Paths to code are left out, since only the user may choose what runs.
    settings = resolve(carried_over(row, leaving_out=(*PLACES, *OF_ONE_SOURCE)), reading, one_session, given)
    for name, value in settings.effective().items():
        if name in one_session and value != one_session[name]:
            raise BadInput(f"{name} = {value!r}: new images are trained as one session, by one worker. Leave it out.")
        if name.startswith(_BUILT_INTO_THE_MODEL) and name not in PLACES and value != row.get(name):
            raise BadInput(f"{name} = {value!r}, but run {row['run_id']} has {row.get(name)!r}. Leave it out.")
    return settings


def _old_holdouts(results: Results, row: Row, tested: set[Pair]) -> Iterator[tuple[ImageSet, Integers]]:
    """The held-out images of the run and of those that it continues, wherever its source is still as it was."""
    for _, stream in earlier_sources(results, row, [domain for _, domain in tested]):
        if stream:
            images, held = stream.images, stream.sessions[0].holdout
            by_pair = images.rows_by_pair(np.isin(np.arange(len(images.ids)), held))
            yield images, np.concatenate([held[:0], *(rows for pair, rows in by_pair.items() if pair in tested)])


@dataclass(frozen=True)
class _Rows:
    images: ImageSet
    rows: Integers


def _joined(new: ImageSet, session: SessionImages, old: Sequence[_Rows]) -> tuple[ImageSet, SessionImages]:
    """One image set of the session's own images and the old held-out ones, none of which is there twice."""
    parts = [_Rows(new, session.train), _Rows(new, session.holdout)]
    for part in old:
        taken = np.concatenate([other.images.ids[other.rows] for other in parts])
        parts.append(_Rows(part.images, part.rows[~np.isin(part.images.ids[part.rows], taken)]))
    ids = np.concatenate([part.images.ids[part.rows] for part in parts])
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for part in parts:
            for start in range(0, len(part.rows), _IMAGES_AT_ONCE):
                file.write(part.images.pixels[part.rows[start : start + _IMAGES_AT_ONCE]].data)
        file.flush()
        pixels = np.memmap(file, new.pixels[:0].dtype, "r", shape=(len(ids), *new.pixels.shape[1:]))

    def names_and_places(names: str, places: str) -> tuple[tuple[str, ...], Integers]:
        each = [np.array(getattr(part.images, names))[getattr(part.images, places)[part.rows]] for part in parts]
        distinct, inverse = np.unique(np.concatenate(each), return_inverse=True)
        return tuple(distinct.tolist()), inverse

    classes, labels = names_and_places("class_names", "labels")
    domain_names, domains = names_and_places("domain_names", "domains")
    train, held = np.split(np.arange(len(ids)), [len(session.train)])
    is_test = np.arange(len(ids)) >= len(train)
    images = ImageSet(pixels, ids, labels, domains, is_test, classes, domain_names, pixel_range=new.pixel_range)
    return images, SessionImages(session.pairs, train, held, images.digest_of(train), images.digest_of(held))

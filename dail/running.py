"""`dail.run` and `dail.continue_run`."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from dail.commands.text import printable
from dail.fetching import fetch_weights
from dail.notebooks import of_run, show
from dail.tracking import Track, Trackers
from dail_cluster import DEFAULT_WAIT
from dail_cluster.runner import RayRunner
from dail_core.code import check_unchanged
from dail_core.config import Base, anchor_paths, load_layer, resolve
from dail_core.data.objects import Data, as_source
from dail_core.errors import BadInput
from dail_core.metrics import accuracies
from dail_core.progress import Advance, Watch, say
from dail_core.runs.continuation import plan_continuation
from dail_core.runs.plan import RunPlan, plan_run
from dail_core.runs.record import want_models
from dail_core.runs.walk import Compute, RunResult, compute_here, stored_result, walk_to_end
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.files import Files, Location
from dail_core.store.reader import Results


@dataclass
class StoredRun(RunResult):
    store: Location = field(default="results", repr=False, compare=False)

    def _ipython_display_(self) -> None:
        show(self, self.store, partial(of_run, self.run_id))


@dataclass
class ContinuedResult(StoredRun):
    accuracy_by_domain: dict[str, float | None] = field(default_factory=dict)
    """After the new session. None where the domain's held-out images are gone."""
    absent_pairs: int = 0
    """The earlier pairs whose held-out images are gone, which the new session's accuracy does not cover."""


def run(
    base: Base = "digits",
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location = "results",
    address: str | None = None,
    wait: float = DEFAULT_WAIT,
    device: DeviceChoice = "auto",
    threads: int | None = None,
    quiet: bool = False,
    retrain_missing: bool = False,
    track: Track | None = None,
) -> StoredRun:
    """Trains a preset, a run file or your data, with `settings` such as `{"mixture.delta": 0.6}` on top.

    Data is a folder, a file or an object such as `(inputs, labels)`. dail chooses the settings that you leave out.

    Stages that the store already holds are not trained again, so calling again resumes. The run stays in this process,
    unless it has several workers or `address` names a Ray cluster.
    """
    _check_threads(threads)
    trackers = Trackers(track)
    given = anchor_paths(settings or {}, Path())
    chosen = resolve(load_layer(base, given=given, say=None if quiet else say), given)
    check_unchanged()
    trains_here = not address and chosen.train.workers == 1
    with RayRunner(address, device, threads, 1, None, wait) as runner, contextlib.ExitStack() as workers:
        plan = plan_run(chosen, Backend.detect(device) if trains_here else runner.backend)
        files = Files(store, create=True)
        if not address and not stored_result(plan, files):
            fetch_weights([chosen], files)

        def compute(advance: Advance) -> Compute:
            if trains_here:
                return compute_here(files, threads, advance)
            from dail_cluster.remote import remote_compute

            return workers.enter_context(remote_compute(plan, files, threads, advance, wait))

        return _watched(plan, files, compute, quiet, retrain_missing, trackers)


def continue_run(
    run_id: str,
    source: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location = "results",
    device: DeviceChoice = "auto",
    threads: int | None = None,
    quiet: bool = False,
    retrain_missing: bool = False,
    track: Track | None = None,
) -> ContinuedResult:
    """Trains the images in `source` as a finished run's next session. The result is a new run; the old one stays."""
    _check_threads(threads)
    trackers = Trackers(track)
    results, given = Results(store), anchor_paths({**(settings or {}), "data.source": Path(as_source(source))}, Path())
    plan = plan_continuation(results, run_id, given, Backend.detect(device))
    files = Files(store)
    result = _watched(
        plan, files, lambda advance: compute_here(files, threads, advance), quiet, retrain_missing, trackers
    )

    cells = Results(store).table("cells", [result.run_id]).to_pylist()
    tested: dict[str, list[dict[str, Any]]] = {cell["domain"]: [] for cell in cells}
    for cell in cells:
        if cell["session"] == len(result.accuracy) and cell["test_images"]:
            tested[cell["domain"]].append(cell)
    by_domain = {domain: accuracies(own)["accuracy"] if own else None for domain, own in tested.items()}
    assert plan.earlier is not None
    return ContinuedResult(**vars(result), accuracy_by_domain=by_domain, absent_pairs=plan.earlier.absent_pairs)


def _check_threads(threads: int | None) -> None:
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise BadInput(f"threads = {threads!r}: give a whole number, 1 or more.")


def _watched(
    plan: RunPlan,
    files: Files,
    compute: Callable[[Advance], Compute],
    quiet: bool,
    retrain_missing: bool,
    trackers: Trackers,
) -> StoredRun:
    if retrain_missing:
        want_models(files, [plan.id])
    work, first, last = plan.images_to_train(), plan.numbers[0], plan.numbers[-1]
    with trackers.following(files, [plan.id]), Watch(sum(work), f"session {first}/{last}", quiet=quiet) as watch:
        for note in plan.notes:
            watch.say(printable(note))

        def tell(result: RunResult) -> None:
            done = len(result.accuracy)
            if done >= first:
                watch.say(f"session {done}/{last}: {result.accuracy[-1]:.2f}% {plan.settings.evaluate} accuracy")
                watch.label = f"session {min(done + 1, last)}/{last}"
                watch.reach(sum(work[: done - first + 1]))

        return StoredRun(**vars(walk_to_end(plan, files, compute(watch.advance), tell)), store=files.location)

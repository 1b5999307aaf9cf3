"""`dail.sweep`."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dail.commands.text import printable
from dail.fetching import fetch_weights
from dail.notebooks import of_sweep, show
from dail.tracking import Track, Trackers
from dail_cluster import DEFAULT_WAIT
from dail_cluster.runner import RayRunner
from dail_core.config import Base
from dail_core.errors import BadInput
from dail_core.progress import Watch, say
from dail_core.runs.record import want_models
from dail_core.runs.walk import RunResult
from dail_core.stages.backend import Backend, DeviceChoice
from dail_core.store.files import Files, Location, NoStore, ReadOnlyFiles
from tune_spaces.estimate import CostEstimate, estimate
from tune_spaces.files import SpaceSource, load_space
from tune_spaces.job_queue import Job, JobQueue
from tune_spaces.local_runner import LocalRunner
from tune_spaces.sweep import SweepPlan, SweepResult
from tune_spaces.sweep_record import read_trials


@dataclass(frozen=True)
class StoredSweep(SweepResult):
    store: Location = field(default="results", repr=False, compare=False)

    def _ipython_display_(self) -> None:
        show(self, self.store, partial(of_sweep, self.sweep_id))


def sweep(
    space: SpaceSource,
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location = "results",
    base: Base | None = None,
    seeds: Sequence[int] | None = None,
    orders: Sequence[int] | None = None,
    trials: int | None = None,
    address: str | None = None,
    ray: bool = True,
    device: DeviceChoice = "auto",
    threads: int | None = None,
    gpus: float | None = None,
    max_workers: int | None = None,
    wait: float = DEFAULT_WAIT,
    retrain_missing: bool = False,
    quiet: bool = False,
    track: Track | None = None,
) -> StoredSweep:
    """Trains a built-in space, a sweep file or a mapping of the same form, with fixed `settings` on top.

    `base` replaces the space's own, and is anything that `dail.run` takes.
    `threads` and `gpus` are each worker's; without `gpus`, small runs share a GPU. `wait` is the seconds that a cluster
    may take to give the first worker room. Nothing that the store holds is trained again, so calling again resumes;
    `retrain_missing` also trains finished runs whose model is lost. A run that fails does not stop the others:
    see the result's `failed`.
    """
    seeds, orders = (None if given is None else list(given) for given in (seeds, orders))
    trackers = Trackers(track)
    chosen = load_space(
        space, settings, base=base, seeds=seeds, orders=orders, trials=trials, say=None if quiet else say
    )
    with _choose_runner(ray, address, device, threads, gpus, max_workers, wait) as runner:
        planned = SweepPlan(chosen, runner.backend)
        if (workers := max(planned.widths)) > 1 and not ray:
            raise BadInput(f"train.workers = {workers} needs Ray. Leave --no-ray out, or use one worker.")

        notes = list(dict.fromkeys(note for _, run in planned.points for note in run.stream.notes))

        def work(job_queue: JobQueue) -> None:
            if job_queue.jobs_left:
                if not address:
                    fetch_weights((run.settings for _, run in planned.points), files)
                with _watching(job_queue, quiet) as watch:
                    while notes:
                        watch.say(f"Note: {printable(notes.pop(0))}")
                    runner.work(planned, job_queue, watch.advance)

        files = Files(store, create=True)
        if retrain_missing:
            retrained = [row["run_id"] for row in read_trials(files, planned.id) if row["role"] != "trial"]
            want_models(files, [run.id for _, run in planned.points] + retrained)
        with trackers.following(files, [planned.id, *(search.id for search in planned.searches.values())]):
            return StoredSweep(**vars(planned.carry_out(files, work, runner.close)), store=files.location)


def dry_run(
    space: SpaceSource,
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location,
    address: str | None,
    device: DeviceChoice,
    threads: int | None,
    wait: float = DEFAULT_WAIT,
    **size: Any,
) -> CostEstimate:
    """The work that `sweep` has ahead. Times a few batches on this machine, and writes nothing to the store."""
    chosen = load_space(space, settings, say=say, **size)
    with RayRunner(address, device, threads, 1, None, wait) as runner:
        planned = SweepPlan(chosen, runner.backend)
    try:
        files = ReadOnlyFiles(store)
    except NoStore:
        files = None
    return estimate(planned, files, Backend.detect("cpu" if runner.backend.device == "cpu" else "auto"), threads or 1)


def _choose_runner(
    ray: bool,
    address: str | None,
    device: DeviceChoice,
    threads: int | None,
    gpus: float | None,
    max_workers: int | None,
    wait: float,
) -> RayRunner | LocalRunner:
    for name, count in {"threads": threads, "max_workers": max_workers}.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise BadInput(f"{name} = {count!r}: give a whole number, 1 or more.")
    if address and not ray:
        raise BadInput(f"address = {address!r} names a Ray cluster, but Ray is turned off. Leave one of the two out.")
    return RayRunner(address, device, threads, gpus, max_workers, wait) if ray else LocalRunner(device, threads)


@contextlib.contextmanager
def _watching(job_queue: JobQueue, quiet: bool) -> Iterator[Watch]:
    name, jobs, ended = job_queue.record.sweep["name"], job_queue.jobs_left, 0
    with Watch(job_queue.foresee().images, f"0/{jobs} runs", quiet=quiet) as watch:

        def tell(job: Job, result: RunResult) -> None:
            nonlocal ended
            ended += 1
            reason = job_queue.record.trials[job.trial].get("reason")
            watch.label = f"{ended}/{jobs} runs"
            watch.say(f"{watch.label}: trial {job.trial} {_outcome(result, reason)}")
            # Work that was pruned away is no longer ahead.
            watch.total -= sum(job.run.images_to_train()[len(result.accuracy) :]) * (result.status == "pruned")
            watch.reach(0)

        job_queue.on_end = tell
        watch.say(
            f"{name}: {jobs} run(s) to do" + f", with at most {watch.total:,} training images" * bool(watch.total)
        )
        yield watch


def _outcome(result: RunResult, reason: str | None) -> str:
    if result.status == "finished":
        return f"finished with average {result.average_accuracy:.2f}%, final {result.final_accuracy:.2f}%"
    if result.error:
        return f"failed: {result.error}"
    return f"was pruned after session {len(result.accuracy)}" + (f": {reason}" if reason else "")

"""Walking a run's stages. The command, Tune's trials and the tests all go through `walk`."""

import contextlib
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from statistics import fmean

from dail_core.errors import DailError, DamagedFile
from dail_core.progress import Advance, unwatched
from dail_core.runs.plan import Run
from dail_core.runs.record import RunRecord, Status, finished_accuracy
from dail_core.runs.stage import Stage
from dail_core.store.files import Files
from dail_core.store.stages import Manifest, find_stage

Compute = Callable[[Stage], tuple[Manifest, bool]]
"""Gets a stage that the store lacks done. The flag says whether it was computed for this caller."""


@dataclass
class RunResult:
    run_id: str
    status: Status = "running"
    accuracy: list[float] = field(default_factory=list)
    """After each session, in percent of all held-out images of the pairs seen so far."""
    trained_images: int = 0
    """What this call trained, as opposed to what it found in the store."""
    train_seconds: float = 0.0
    error: str | None = None

    @property
    def average_accuracy(self) -> float | None:
        return fmean(self.accuracy) if self.status == "finished" else None

    @property
    def final_accuracy(self) -> float | None:
        return self.accuracy[-1] if self.status == "finished" else None

    def to_json(self) -> dict[str, object]:
        return vars(self) | {"average_accuracy": self.average_accuracy, "final_accuracy": self.final_accuracy}


def walk(run: Run, files: Files, compute: Compute) -> Generator[RunResult, None, None]:
    """Yields the result so far after each session, and records it in the store.

    The last result is `finished`. An error is recorded and raised; closing the generator early records `pruned`.
    """
    result = RunResult(run.id)
    if accuracy := finished_accuracy(run, files):
        for done in range(1, len(accuracy) + 1):
            yield RunResult(run.id, "finished" if done == len(accuracy) else "running", accuracy[:done])
        return

    record = RunRecord(run, files)

    def obtain(stage: Stage) -> Manifest:
        if found := find_stage(files, stage.key):
            return found
        if stage.kind == "fit":
            record.write("running")
        manifest, computed = compute(stage)
        if computed:
            result.trained_images += manifest.trained_images
            result.train_seconds += manifest.seconds
        return manifest

    sessions = len(run.stream.sessions)
    try:
        for session in range(1, sessions + 1):
            fit = obtain(run.stage("fit", session, record.last.state if record.last else None))
            record.add_session(fit, obtain(run.stage("consolidate", session, fit.state)))
            result.accuracy = record.accuracy
            if session < sessions:
                yield result
    except BaseException as stop:
        # A store that cannot be written must not hide why the run stopped.
        with contextlib.suppress(DailError):
            if isinstance(stop, Exception):
                record.write("failed", describe(stop))
            else:
                record.write("pruned" if isinstance(stop, GeneratorExit) else "interrupted")
        raise
    record.write("finished")
    result.status = "finished"
    yield result


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, DailError) else f"{type(error).__name__}: {error}"


def compute_here(files: Files, threads: int | None = None, advance: Advance = unwatched) -> Compute:
    def compute(stage: Stage) -> tuple[Manifest, bool]:
        from dail_core.training.compute import compute_stage

        return compute_stage(stage, files, threads, advance), True

    return compute


def walk_to_end(
    run: Run, files: Files, compute: Compute, after_session: Callable[[RunResult], None] = lambda result: None
) -> RunResult:
    """Walks the whole run. Reading a damaged blob removes it, so walking again recomputes what it held."""
    damaged: set[str] = set()
    while True:
        try:
            for result in walk(run, files, compute):
                after_session(result)
            return result
        except DamagedFile as error:
            if str(error) in damaged:
                raise
            damaged.add(str(error))

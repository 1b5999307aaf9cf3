"""Walking a run's stages. The command, Tune's trials and the tests all go through `walk`."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from dail_core.errors import DailError, DamagedFile, StoreFailed, without_credentials
from dail_core.progress import Advance, unwatched
from dail_core.runs.plan import RunPlan
from dail_core.runs.record import RunRecord, Status, finished_record, total
from dail_core.stages.stage import Stage
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.store.stages import Manifest, Row, find_stage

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
    seconds: float = 0.0
    """What all its stages took, whoever computed them."""
    error: str | None = None
    flops: float | None = None
    """Of all its stages, if each of them counted."""
    notes: list[str] = field(default_factory=list)
    """What there is to know about its images and its training."""

    @property
    def average_accuracy(self) -> float | None:
        return fmean(self.accuracy) if self.status == "finished" else None

    @property
    def final_accuracy(self) -> float | None:
        return self.accuracy[-1] if self.status == "finished" else None

    def to_json(self) -> dict[str, object]:
        return vars(self) | {"average_accuracy": self.average_accuracy, "final_accuracy": self.final_accuracy}

    def take(self, sessions: Sequence[Row], notes: Sequence[str]) -> None:
        self.accuracy = [session["accuracy"] for session in sessions]
        self.seconds = sum(session["seconds"] for session in sessions)
        self.flops = total(session.get("flops") for session in sessions)
        self.notes = list(notes)


def stored_result(run: RunPlan, files: ReadOnlyFiles) -> RunResult | None:
    """The result of a run that the store holds finished."""
    if not (found := finished_record(files, run.id)):
        return None
    row, sessions = found
    result = RunResult(run.id, "finished")
    result.take(sessions, row.get("notes") or ())
    return result


def walk(run: RunPlan, files: Files, compute: Compute) -> Generator[RunResult, None, None]:
    """Yields the result so far after each session, and records it in the store.

    The last result is `finished`. An error is recorded and raised; closing the generator early records `pruned`.
    """
    if stored := stored_result(run, files):
        for done in range(1, len(stored.accuracy)):
            yield RunResult(run.id, accuracy=stored.accuracy[:done])
        yield stored
        return

    result, record = RunResult(run.id), RunRecord(run, files)

    def obtain(stage: Stage) -> Manifest:
        if found := find_stage(files, stage.key):
            return found
        if stage.kind == "fit" or stage.session == 1:
            record.show_progress()
        manifest, computed = compute(stage)
        if computed:
            result.trained_images += manifest.trained_images
            result.train_seconds += manifest.seconds
        return manifest

    planned = run.numbers[-1]
    damaged: set[str] = set()
    try:
        while (session := len(record.sessions) + 1) <= planned:
            try:
                fit = obtain(run.stage("fit", session, record.last.state if record.last else run.first_parent))
                record.add_session(fit, obtain(run.stage("consolidate", session, fit.state)))
            except DamagedFile as error:
                # Training sets a damaged blob aside, so walking again from the start recomputes what it held.
                if str(error) in damaged:
                    raise
                damaged.add(str(error))
                record = RunRecord(run, files)
            if len(result.accuracy) < len(record.sessions) < planned:
                result.take(record.sessions, record.notes)
                yield result
    except BaseException as stop:
        if isinstance(stop, KeyboardInterrupt):
            files.stop_waiting()
        # A store that cannot be written must not hide why the run stopped.
        with contextlib.suppress(DailError):
            if isinstance(stop, StoreFailed):
                record.write("interrupted", describe(stop))
            elif isinstance(stop, Exception):
                record.write("failed", describe(stop))
            else:
                record.write("pruned" if isinstance(stop, GeneratorExit) else "interrupted")
        raise
    record.write("finished")
    result.take(record.sessions, record.notes)
    result.status = "finished"
    yield result


def walk_or_fail(run: RunPlan, files: Files, compute: Compute) -> Generator[RunResult, None, None]:
    """As `walk`, for a run among many: an error of its own ends it with a `failed` result."""
    result = RunResult(run.id)
    try:
        with contextlib.closing(walk(run, files, compute)) as results:
            for result in results:
                yield result
    except StoreFailed:
        raise
    except Exception as error:
        yield replace(result, status="failed", error=describe(error))


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, DailError) else without_credentials(f"{type(error).__name__}: {error}")


def compute_here(files: Files, threads: int | None = None, advance: Advance = unwatched) -> Compute:
    def compute(stage: Stage) -> tuple[Manifest, bool]:
        from dail_core.training.compute import compute_stage

        return compute_stage(stage, files, threads, advance), True

    return compute


def walk_to_end(
    run: RunPlan, files: Files, compute: Compute, after_session: Callable[[RunResult], None] = lambda result: None
) -> RunResult:
    for result in walk(run, files, compute):
        after_session(result)
    return result

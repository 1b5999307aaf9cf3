"""Which run comes next, and what its results mean. Whoever runs them, with or without Ray, only asks and tells."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from dail_core.data.stream import Stream, open_stream
from dail_core.runs.plan import RunPlan, plan_on
from dail_core.runs.walk import RunResult, stored_result
from dail_core.settings import Settings
from dail_core.stages.backend import Backend
from dail_core.store.stages import Row
from tune_spaces.forecast import Forecast, forecast
from tune_spaces.space import SweepPoint
from tune_spaces.sweep_record import SweepRecord


class Planner:
    """Plans runs, and opens the images once for all that have the same data."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._streams: dict[tuple[object, str], Stream] = {}

    def __call__(self, settings: Settings) -> RunPlan:
        data = settings.data, settings.evaluate
        if data not in self._streams:
            self._streams[data] = open_stream(*data)
        return plan_on(self._streams[data], settings, self.backend)


@dataclass(frozen=True)
class Job:
    trial: int
    run: RunPlan


@dataclass(frozen=True)
class Member:
    """A trial that has ended."""

    trial: int
    role: str
    point: SweepPoint
    result: RunResult

    def to_json(self) -> dict[str, object]:
        place = {"trial": self.trial, "role": self.role, "label": self.point.label, "params": self.point.params}
        return self.result.to_json() | place | {"settings": self.point.settings.effective()}


class JobQueue(ABC):
    def __init__(self, record: SweepRecord) -> None:
        self.record = record
        self.members: list[Member] = []
        self.on_end: Callable[[Job, RunResult], None] = lambda job, result: None

    @property
    @abstractmethod
    def jobs_left(self) -> int:
        """How many jobs `ask` has yet to give."""

    @abstractmethod
    def foresee(self) -> Forecast:
        """The work in those jobs, at most."""

    @abstractmethod
    def ask(self) -> Job | None: ...

    def tell(self, job: Job, result: RunResult) -> bool:
        """Takes a job's result after a session, and says whether the job goes on."""
        if result.status == "running":
            if self._is_promising(job, result):
                return True
            result = replace(result, status="pruned")
        self._end(job, result)
        self.on_end(job, result)
        return False

    def _is_promising(self, job: Job, result: RunResult) -> bool:
        return True

    @abstractmethod
    def _end(self, job: Job, result: RunResult) -> None: ...


class Grid(JobQueue):
    """A fixed list of points. Those that are one run are trained once."""

    def __init__(self, record: SweepRecord, points: Mapping[int, tuple[str, SweepPoint, RunPlan]]) -> None:
        """`points` holds each trial's role, point and run under its number."""
        super().__init__(record)
        self._points = points
        self._trials_of: dict[str, list[int]] = defaultdict(list)
        for trial, (_, _, run) in points.items():
            self._trials_of[run.id].append(trial)

        self._waiting: deque[Job] = deque()
        rows = {trial: trial_row(trial, role, point, run.id) for trial, (role, point, run) in points.items()}
        jobs = [Job(first, points[first][2]) for first, *_ in self._trials_of.values()]
        stored = record.files.for_each(lambda job: stored_result(job.run, record.files), jobs)
        for job, result in zip(jobs, stored, strict=True):
            if result:
                for row in self._admit(job, result):
                    rows[row["trial"]] |= row
            else:
                self._waiting.append(job)
        record.put(rows.values())

    @property
    def jobs_left(self) -> int:
        return len(self._waiting)

    def foresee(self) -> Forecast:
        return forecast((job.run for job in self._waiting), self.record.files)

    def ask(self) -> Job | None:
        if not self._waiting:
            return None
        job = self._waiting.popleft()
        self.record.put({"trial": trial, "status": "running"} for trial in self._trials_of[job.run.id])
        return job

    def _end(self, job: Job, result: RunResult) -> None:
        self.record.put(self._admit(job, result))

    def _admit(self, job: Job, result: RunResult) -> list[Row]:
        trials = self._trials_of[job.run.id]
        for trial in trials:
            role, point, _ = self._points[trial]
            own = result if trial == job.trial else replace(result, trained_images=0, train_seconds=0.0)
            self.members.append(Member(trial, role, point, own))
        return [{"trial": trial, "status": result.status, "error": result.error} for trial in trials]


def trial_row(trial: int, role: str, point: SweepPoint, run_id: str) -> Row:
    return {
        "trial": trial,
        "run_id": run_id,
        "role": role,
        "status": "queued",
        "error": None,
        "label": point.label,
        "varied": point.varied,
        "params": json.dumps(point.params),
        "seed": point.settings.seed,
        "curve": None,
        "values": None,
        "reason": None,
        "chosen_by": point.chosen_by,
    }

"""A sweep from its space to its result, whoever trains the runs."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from dail_core.data.sources import looking_once
from dail_core.hashing import digest
from dail_core.runs.plan import RunPlan
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from tune_spaces.job_queue import Grid, JobQueue, Member, Planner
from tune_spaces.space import Space, SweepPoint
from tune_spaces.sweep_record import SweepRecord
from tune_spaces.winner import Best, judge, retraining

SWEEP_ID_LENGTH = 12

Work = Callable[[JobQueue], None]
"""Runs a job queue's jobs until none is left."""


@dataclass(frozen=True)
class SweepResult:
    sweep_id: str
    runs: list[Member]
    """One for each trial, in their order."""
    best: Best | None = None

    @property
    def trained_images(self) -> int:
        """What this call trained, as opposed to what it found in the store."""
        return sum(member.result.trained_images for member in self.runs)

    @property
    def train_seconds(self) -> float:
        return sum(member.result.train_seconds for member in self.runs)

    @property
    def failed(self) -> list[Member]:
        return [member for member in self.runs if member.result.status == "failed"]

    def to_json(self) -> dict[str, object]:
        return {
            "sweep_id": self.sweep_id,
            "runs": [member.to_json() for member in self.runs],
            "trained_images": self.trained_images,
            "train_seconds": self.train_seconds,
        } | ({"best": self.best.to_json()} if self.best else {})


class SweepPlan:
    """Making one plans every run, so bad data is refused before the store is touched."""

    def __init__(self, space: Space, backend: Backend) -> None:
        self.space, self.plan = space, Planner(backend)
        with looking_once():
            self.points: list[tuple[SweepPoint, RunPlan]] = [
                (point, self.plan(point.settings)) for point in space.points()
            ]

    @cached_property
    def id(self) -> str:
        """The same for the same work. More trials or seeds continue a search, so they are no part of its id."""
        space = self.space
        seeds = set(space.seeds[:1] if space.kind == "search" else space.seeds)
        runs = [(run.id, point.label, point.varied) for point, run in self.points if point.settings.seed in seeds]
        if space.kind != "search":
            return digest(space.name, space.swept, runs)[:SWEEP_ID_LENGTH]
        first = self.plan(space.base_settings).id
        return digest(space.name, repr(space.axes), runs, first, space.objectives, space.prune)[:SWEEP_ID_LENGTH]

    @property
    def widths(self) -> list[int]:
        """How many workers each point trains on."""
        return [point.settings.train.workers for point, _ in self.points]

    def carry_out(self, files: Files, work: Work, release: Callable[[], None]) -> SweepResult:
        """`release` stops whatever `work` has started, so that nothing writes after the records are closed."""
        is_search = self.space.kind == "search"
        record = SweepRecord(files, self.space, self.id, self.space.trials if is_search else len(self.points))
        with record.running(), contextlib.ExitStack() as stack:
            stack.callback(release)
            members, best = self._search(record, work) if is_search else (self._grid(record, work), None)
        return SweepResult(record.id, sorted(members, key=lambda member: member.trial), best)

    def _grid(self, record: SweepRecord, work: Work) -> list[Member]:
        grid = Grid(record, {trial: ("point", point, run) for trial, (point, run) in enumerate(self.points)})
        record.absorb_earlier()
        work(grid)
        return grid.members

    def _search(self, record: SweepRecord, work: Work) -> tuple[list[Member], Best | None]:
        from tune_spaces.search import SearchQueue

        search = SearchQueue(record, self.space, self.plan)
        work(search)
        if not (front := search.front()):
            return search.members, None
        final = retraining(record, self.space, front[0], search.size, self.plan)
        work(final)
        return search.members + final.members, judge(record, self.space, front, final.members)

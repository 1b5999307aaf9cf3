"""A sweep from its space to its result, whoever trains the runs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from dail_core.data.sources import looking_once
from dail_core.hashing import digest
from dail_core.runs.plan import RunPlan
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from tune_spaces.job_queue import Grid, JobQueue, Member, Planner
from tune_spaces.space import Space, SweepPoint
from tune_spaces.sweep_record import SweepRecord
from tune_spaces.winner import Best, judge, retraining

if TYPE_CHECKING:
    from tune_spaces.search import SearchQueue

SWEEP_ID_LENGTH = 12

Work = Callable[[JobQueue], None]
"""Runs a job queue's jobs until none is left."""


@dataclass(frozen=True)
class SweepResult:
    sweep_id: str
    runs: list[Member]
    """One for each trial, in their order."""
    best: Best | None = None
    searches: Sequence["SweepResult"] = ()
    """In a tuned comparison, those that chose its runs' settings."""

    @property
    def trained_images(self) -> int:
        """What this call trained, as opposed to what it found in the store."""
        return sum(member.result.trained_images for member in self._members)

    @property
    def train_seconds(self) -> float:
        return sum(member.result.train_seconds for member in self._members)

    @property
    def failed(self) -> list[Member]:
        return [member for member in self._members if member.result.status == "failed"]

    @property
    def _members(self) -> list[Member]:
        return [member for sweep in (*self.searches, self) for member in sweep.runs]

    def to_json(self) -> dict[str, object]:
        data: dict[str, object] = {
            "sweep_id": self.sweep_id,
            "runs": [member.to_json() for member in self.runs],
            "trained_images": self.trained_images,
            "train_seconds": self.train_seconds,
        }
        data |= {"searches": [search.to_json() for search in self.searches]} if self.searches else {}
        return data | ({"best": self.best.to_json()} if self.best else {})


class SweepPlan:
    """Making one plans every run, so bad data is refused before the store is touched."""

    def __init__(self, space: Space, backend: Backend, plan: Planner | None = None) -> None:
        self.space, self.plan = space, plan or Planner(backend)
        with looking_once():
            self.points: list[tuple[SweepPoint, RunPlan]] = [
                (point, self.plan(point.settings)) for point in space.points()
            ]
        self.searches = {
            place: SweepPlan(search, backend, self.plan)
            for place, contest in enumerate(space.contests())
            if (search := space.search_for(*contest))
        }
        """In a tuned comparison, under the place of their row and cell among its contests."""

    @cached_property
    def id(self) -> str:
        """The same for the same work. More trials, seeds or orders continue a search, so they are no part of its id."""
        space = self.space
        step = len(space.repeats) if space.kind in ("search", "tuned") else 1
        runs = [(run.id, point.label, point.varied) for point, run in self.points[::step]]
        if space.kind != "search":
            searches = (search.id for search in self.searches.values())
            return digest(space.name, space.swept, runs, *searches)[:SWEEP_ID_LENGTH]
        first = self.plan(space.base_settings).id
        return digest(space.name, repr(space.axes), runs, first, space.objectives, space.prune)[:SWEEP_ID_LENGTH]

    @property
    def widths(self) -> list[int]:
        """How many workers each point trains on."""
        return [point.settings.train.workers for sweep in (self, *self.searches.values()) for point, _ in sweep.points]

    def carry_out(self, files: Files, work: Work, release: Callable[[], None]) -> SweepResult:
        """`release` stops whatever `work` has started, so that nothing writes after the records are closed."""
        with self._recording(files, release) as record:
            if self.space.kind == "search":
                result = self._search_and_retrain(record, work)
            elif self.space.kind == "tuned":
                result = self._tuned(record, work, release)
            else:
                result = self._grid(record, self.points, work)
            release()
        return result

    @contextlib.contextmanager
    def _recording(self, files: Files, release: Callable[[], None]) -> Iterator[SweepRecord]:
        planned = self.space.trials if self.space.kind == "search" else len(self.points)
        record = SweepRecord(files, self.space, self.id, planned)
        with record.running():
            try:
                yield record
            except BaseException:
                release()
                raise

    def _grid(self, record: SweepRecord, points: Sequence[tuple[SweepPoint, RunPlan]], work: Work) -> SweepResult:
        record.put([], drop=[number for number in record.trials if number >= len(points)])
        grid = Grid(record, {trial: ("point", point, run) for trial, (point, run) in enumerate(points)})
        record.absorb_earlier()
        work(grid)
        return _result(record, grid.members)

    def _search(self, record: SweepRecord, work: Work) -> "SearchQueue":
        from tune_spaces.search import SearchQueue

        search = SearchQueue(record, self.space, self.plan)
        work(search)
        return search

    def _search_and_retrain(self, record: SweepRecord, work: Work) -> SweepResult:
        search = self._search(record, work)
        if not (front := search.front()):
            return _result(record, search.members)
        final = retraining(record, self.space, front[0], search.size, self.plan)
        work(final)
        return _result(record, search.members + final.members, judge(record, self.space, front, final.members))

    def _tuned(self, record: SweepRecord, work: Work, release: Callable[[], None]) -> SweepResult:
        """Each contest's search, and then the winners side by side."""
        searches: list[SweepResult] = []
        points: list[SweepPoint] = []
        for place, (row, params) in enumerate(self.space.contests()):
            chosen_by = None
            if own := self.searches.get(place):
                with own._recording(record.files, release) as own_record:
                    search = own._search(own_record, work)
                searches.append(_result(own_record, search.members))
                if front := search.front():
                    params, chosen_by = params | front[0].point.params, own.id
            points += (
                replace(self.space.point(params, seed, row, order=order), chosen_by=chosen_by)
                for seed, order in self.space.repeats
            )
        winners = self._grid(record, [(point, self.plan(point.settings)) for point in points], work)
        return replace(winners, searches=searches)


def _result(record: SweepRecord, members: list[Member], best: Best | None = None) -> SweepResult:
    return SweepResult(record.id, sorted(members, key=lambda member: member.trial), best)

"""A search's trials: sampled, pruned and ranked on validation images alone."""

import json
from collections import deque
from itertools import accumulate, pairwise

import optuna

from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.runs.record import mark_stopped
from dail_core.runs.walk import RunResult
from dail_core.store.stages import Row
from tune_spaces.forecast import Forecast, forecast
from tune_spaces.job_queue import Job, JobQueue, Member, Planner, trial_row
from tune_spaces.space import ACCURACY, Space, SweepPoint
from tune_spaces.study import Study
from tune_spaces.sweep_record import SweepRecord


class SearchQueue(JobQueue):
    def __init__(self, record: SweepRecord, space: Space, plan: Planner) -> None:
        super().__init__(record)
        self._space, self._plan = space, plan
        self._earlier = {number: row for number, row in record.trials.items() if row["role"] == "trial"}
        ended = [row for row in self._earlier.values() if row["status"] in ("finished", "pruned")]
        self.size = max([space.trials, *(number + 1 for number in self._earlier)])
        self._waiting = deque(sorted(set(range(self.size)) - {row["trial"] for row in ended}))
        # A new seed for each resumption, or the sampler would repeat its first suggestions.
        self._study = Study(record.sweep, ended, derive_seed(space.seeds[0], len(self._earlier)) % 2**32)
        self._live: dict[int, tuple[optuna.Trial, SweepPoint]] = {}
        self.members = [self._recall(row) for row in ended]
        if self._waiting:
            record.put([], drop=set(record.trials) - set(self._earlier))

    @property
    def jobs_left(self) -> int:
        return len(self._waiting)

    def foresee(self) -> Forecast:
        return forecast([self._plan(self._space.base_settings)] * self.jobs_left, None, may_share=False)

    def ask(self) -> Job | None:
        while self._waiting:
            number = self._waiting.popleft()
            if number in self._earlier:
                trial, params = self._study.ask(json.loads(self._earlier[number]["params"]))
            else:
                trial, params = self._study.ask(None if number else self._space.base_settings.flat())
            try:
                point = self._space.point(params, self._space.seeds[0])
                run = self._plan(point.settings)
            except BadInput as error:
                # Each value was checked beforehand, but a combination can still be impossible.
                self._live[number] = trial, SweepPoint(self._space.point({}, self._space.seeds[0]).settings, params)
                self._close(number, RunResult("", "failed", error=str(error)))
                continue
            self._live[number] = trial, point
            so_far = self._earlier.get(number, {}).get("curve")
            self.record.put([trial_row(number, "trial", point, run.id) | {"status": "running", "curve": so_far}])
            return Job(number, run)
        return None

    def front(self) -> list[Member]:
        """The finished trials that no other beats on every objective, the most accurate first."""
        best = {trial.user_attrs["trial"] for trial in self._study.optuna.best_trials}
        return sorted(
            (member for member in self.members if member.trial in best),
            key=lambda member: (-self.record.trials[member.trial]["values"][0], member.trial),
        )

    def _is_promising(self, job: Job, result: RunResult) -> bool:
        curve = _running_mean(result.accuracy)
        is_behind = self._report(job, curve)
        # A resumed trial walks its stored sessions again. Judging them anew would throw its later ones away.
        if len(curve) <= len(self.record.trials[job.trial]["curve"] or ()):
            return True
        if is_behind and self._space.prune:
            return False
        self.record.put([{"trial": job.trial, "curve": curve}])
        return True

    def _report(self, job: Job, curve: list[float]) -> bool:
        return self._study.should_prune(self._live[job.trial][0], len(curve), curve[-1])

    def _end(self, job: Job, result: RunResult) -> None:
        if result.status == "finished":
            self._report(job, _running_mean(result.accuracy))
        elif result.status == "pruned":
            # The trial's own process does this too, but a kill may come first, and the trial is never taken up again.
            mark_stopped(self.record.files, job.run.id, "pruned")
        self._close(job.trial, result)

    def _close(self, number: int, result: RunResult) -> None:
        trial, point = self._live.pop(number)
        curve = _running_mean(result.accuracy)
        row = trial_row(number, "trial", point, result.run_id)
        row |= {"status": result.status, "error": result.error, "curve": curve}
        if result.status == "finished":
            measured = {ACCURACY: curve[-1], "memory.size": point.settings.memory.size, "seconds": result.seconds}
            row["values"] = [measured[name] for name in self._space.objectives]
        self.record.put([row])
        self._study.end(trial, row)
        self.members.append(Member(number, "trial", point, result))

    def _recall(self, row: Row) -> Member:
        sums = [0.0, *(mean * count for count, mean in enumerate(row["curve"], start=1))]
        accuracy = [round(after - before, 10) for before, after in pairwise(sums)]
        point = self._space.point(json.loads(row["params"]), row["seed"])
        return Member(row["trial"], "trial", point, RunResult(row["run_id"], row["status"], accuracy))


def _running_mean(values: list[float]) -> list[float]:
    return [total / count for count, total in enumerate(accumulate(values), start=1)]

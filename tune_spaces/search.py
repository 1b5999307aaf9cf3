"""A search's trials: sampled, pruned and ranked on validation images alone."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain, pairwise

import optuna

from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.runs.record import mark_stopped
from dail_core.runs.walk import RunResult
from dail_core.settings import Flat
from dail_core.statistics import unbeaten
from dail_core.store.stages import Row
from tune_spaces.design import balanced, spread
from tune_spaces.forecast import Forecast, forecast
from tune_spaces.job_queue import Job, JobQueue, Member, Planner, trial_row
from tune_spaces.pruning import reason_to_prune
from tune_spaces.space import ACCURACY, Space, SweepPoint
from tune_spaces.study import Study
from tune_spaces.sweep_record import SweepRecord

FEWEST_SPREAD, SPREAD_FOR_A_SETTING = 10, 3
"""TPE soon keeps to one corner, so the first trials are spread evenly: they show what each setting does."""
ALTERNATING_FROM = 30
"""In a longer search every second trial is spread too. More trials in TPE's corner would narrow no interval."""
_SUGGESTIONS = 3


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
        self._even_trials, base = max(FEWEST_SPREAD, SPREAD_FOR_A_SETTING * len(space.axes)), space.base_settings.flat()
        start = balanced(space.axes, base, self._even_trials - 1, space.seeds[0])
        self._spread = chain(start, spread(space.axes, base, space.seeds[0]))
        self._tried = {self._effect_of(json.loads(row["params"])) for row in self._earlier.values()}
        self._live: dict[int, tuple[optuna.Trial, SweepPoint]] = {}
        self._reasons: dict[int, str] = {}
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
            elif new := self._untried(number):
                trial, params = new
            else:
                self._waiting = deque(later for later in self._waiting if later in self._earlier)
                self.record.sweep["trials_planned"] = self.size = len(self.record.trials)
                continue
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
        finished = sorted((it for it in self.members if it.result.status == "finished"), key=lambda it: it.trial)
        return [finished[place] for place in unbeaten([self.record.trials[it.trial]["values"] for it in finished])]

    def _untried(self, number: int) -> tuple[optuna.Trial, Flat] | None:
        """None once every point of the space has been tried."""
        for wanted in self._wishes(number):
            trial, params = self._study.ask(wanted)
            if (effect := self._effect_of(params)) not in self._tried:
                self._tried.add(effect)
                return trial, params
            self._study.discard(trial)
        return None

    def _wishes(self, number: int) -> Iterator[Flat | None]:
        """The base, then even points, then TPE's choice, for which None stands."""
        if number == 0:
            yield self._space.base_settings.flat()
        elif number >= self._even_trials and (number < ALTERNATING_FROM or number % 2):
            yield from [None] * _SUGGESTIONS
        # Where the ranges are all of settings without effect, new values never stop coming but give nothing new.
        repeats = 0
        while repeats <= 100 + 10 * len(self._tried) and (params := next(self._spread, None)):
            if self._effect_of(params) in self._tried:
                repeats += 1
            else:
                yield params

    def _effect_of(self, params: Flat) -> str:
        """Equal for values that give the same run."""
        try:
            return repr(self._space.point(params, self._space.seeds[0]).settings.effective())
        except BadInput:
            return repr(sorted(params.items()))

    def _is_promising(self, job: Job, result: RunResult) -> bool:
        curve = _running_mean(result.accuracy)
        # A resumed trial walks its stored sessions again. Judging them anew would throw its later ones away.
        if len(curve) <= len(self.record.trials[job.trial]["curve"] or ()):
            return True
        if self._space.prune:
            rivals = [
                row["curve"]
                for row in self.record.trials.values()
                if row["status"] == "pruned" or (row["status"] != "failed" and len(row["curve"] or ()) >= len(curve))
            ]
            if reason := reason_to_prune(curve, rivals, [len(it.holdout) for it in job.run.stream.sessions]):
                self._reasons[job.trial] = reason
                return False
        self.record.put([{"trial": job.trial, "curve": curve}])
        return True

    def _end(self, job: Job, result: RunResult) -> None:
        if result.status == "pruned":
            # The trial's own process does this too, but a kill may come first, and the trial is never taken up again.
            mark_stopped(self.record.files, job.run.id, "pruned")
        elif result.status == "finished" and "flops" in self._space.objectives and result.flops is None:
            result = replace(result, status="failed", error="flops is an objective, but the run did not count them.")
        self._close(job.trial, result)

    def _close(self, number: int, result: RunResult) -> None:
        trial, point = self._live.pop(number)
        curve = _running_mean(result.accuracy)
        row = trial_row(number, "trial", point, result.run_id)
        row |= {"status": result.status, "error": result.error, "curve": curve}
        row["reason"] = self._reasons.pop(number, None)
        if result.status == "finished":
            measured = vars(result) | {ACCURACY: curve[-1], "memory.size": point.settings.memory.size}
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

"""Queued jobs as Ray Tune trials. A trial holds no CPU or GPU: it asks the broker for one stage after another."""

import functools
import json
import pickle
from collections.abc import Generator
from dataclasses import asdict, dataclass, field
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dail_cluster.connection import own_hooks
from dail_cluster.ray_internals import SilentCallback, forget_ended_trials
from dail_cluster.remote import Pool, compute_through
from dail_cluster.resources import on_node, this_node
from dail_core.errors import StoreFailed
from dail_core.runs.record import mark_stopped
from dail_core.runs.walk import RunResult, describe, walk_or_fail
from dail_core.stages.backend import Backend
from dail_core.store.files import Files, unique_name
from tune_spaces.job_queue import Job, JobQueue, Planner

TRIAL_RESTARTS = 2


@dataclass(frozen=True)
class _Sealed:
    """Settings with their plug-ins' text, which Tune is not to look into, copy field by field or print."""

    pickled: bytes = field(repr=False)


class _Walker(tune.Trainable):
    """Each step is a session. The process is reused from trial to trial."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self._broker, self._store, self._plan = shared["broker"], shared["store"], Planner(shared["backend"])
        self._results: Generator[RunResult, None, None] = self._walk(config)

    def step(self) -> dict[str, Any]:
        try:
            # As text, because Tune would otherwise keep statistics of every number for every trial.
            return {"result": json.dumps(asdict(next(self._results)))}
        except StoreFailed as error:
            return {"store_failed": str(error)}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._results = self._walk(new_config)
        return True

    def cleanup(self) -> None:
        self._results.close()

    @functools.cached_property
    def _files(self) -> Files:
        return Files(self._store)

    def _walk(self, config: dict[str, Any]) -> Generator[RunResult, None, None]:
        run = self._plan(pickle.loads(config["settings"].pickled))
        if run.id != config["run_id"]:
            yield RunResult(config["run_id"], "failed", error="Its code or images changed while the sweep was running.")
        else:
            yield from walk_or_fail(run, self._files, compute_through(self._broker, run))


class _Dispatch:
    """The jobs that Tune has been given, by Tune's trial id."""

    def __init__(self, job_queue: JobQueue, pool: Pool) -> None:
        self.job_queue, self.pool = job_queue, pool
        self.live: dict[str, Job] = {}
        self.sessions_told: dict[str, int] = {}
        self.error: Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its searcher and scheduler for snapshots, which are never read.
        return str, ("not kept",)

    def start(self, trial_id: str) -> Any:
        if self.job_queue.jobs_left and len(self.live) >= self.pool.most_trials:
            return None
        if not (job := self.job_queue.ask()):
            return Searcher.FINISHED
        self.live[trial_id], self.sessions_told[trial_id] = job, 0
        return {"run_id": job.run.id, "settings": _Sealed(pickle.dumps(job.run.settings))}

    def tell(self, trial_id: str, result: RunResult) -> bool:
        # A trial whose process was restarted walks its stored sessions again.
        if result.status == "running" and len(result.accuracy) <= self.sessions_told[trial_id]:
            return True
        self.sessions_told[trial_id] = len(result.accuracy)
        try:
            if self.job_queue.tell(self.live[trial_id], result):
                return True
        except Exception as error:
            # Tune would bury it in a traceback of its own.
            self.error = error
        del self.live[trial_id], self.sessions_told[trial_id]
        return False


class _Searcher(Searcher):
    def __init__(self, dispatch: _Dispatch) -> None:
        super().__init__()
        self.dispatch = dispatch

    def suggest(self, trial_id: str) -> Any:
        return self.dispatch.start(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has already told the job queue."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Scheduler(FIFOScheduler):
    def __init__(self, dispatch: _Dispatch) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.dispatch = dispatch

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if "store_failed" in result:
            self.dispatch.error = StoreFailed(result["store_failed"])
            return self.STOP
        goes_on = self.dispatch.tell(trial.trial_id, RunResult(**json.loads(result["result"])))
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        forget_ended_trials(tune_controller)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune then starts pending trials in order. The inherited choice scans every trial so far, at every step."""


class _Events(SilentCallback):
    def __init__(self, dispatch: _Dispatch) -> None:
        self.dispatch = dispatch

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self.dispatch.error:
            raise self.dispatch.error
        self.dispatch.pool.poll(self.dispatch.job_queue.jobs_left + len(self.dispatch.live))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if job := self.dispatch.live.get(trial.trial_id):
            cause = describe(trial.get_pickled_error() or RuntimeError(trial.get_error()))
            mark_stopped(self.dispatch.job_queue.record.files, job.run.id, "failed", cause)
            self.dispatch.tell(trial.trial_id, RunResult(job.run.id, "failed", error=cause))


def work_on_ray(job_queue: JobQueue, pool: Pool, backend: Backend) -> None:
    dispatch = _Dispatch(job_queue, pool)
    # Trials stay beside the driver, where the user's files are and which the cluster never takes away.
    place = tune.PlacementGroupFactory([{"memory": 2**20}], bundle_label_selector=[on_node(this_node())])
    walker = tune.with_parameters(_Walker, broker=pool.broker, store=job_queue.record.files.location, backend=backend)
    tuner = tune.Tuner(
        tune.with_resources(walker, place),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(dispatch),
            scheduler=_Scheduler(dispatch),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=unique_name(),
            storage_path=pool.scratch,
            verbose=0,
            callbacks=[_Events(dispatch)],
            failure_config=tune.FailureConfig(max_failures=TRIAL_RESTARTS),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )
    with own_hooks():
        tuner.fit()

"""A connection to Ray with a broker on it: what both a sweep and a single run compute their stages through."""

import contextlib
import functools
import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from dail_cluster.connection import connect
from dail_cluster.probes import probed_store
from dail_cluster.resources import Share, on_this_node
from dail_cluster.worker_groups import LaneBroker
from dail_core.errors import DailError
from dail_core.progress import Advance, unwatched
from dail_core.runs.plan import RunPlan
from dail_core.runs.walk import Compute
from dail_core.stages.stage import Stage
from dail_core.store.files import Files
from dail_core.store.stages import Manifest

SECONDS_BETWEEN_POLLS = 0.5
MOST_CALLS = 100_000


@dataclass
class Pool:
    """The driver's side of the broker."""

    broker: Any
    share: Share
    scratch: str
    capacity: int
    narrowest: int
    """The fewest workers that a run trains on."""
    advance: Advance = unwatched
    _polled: float = 0.0

    @property
    def most_trials(self) -> int:
        """A few more than can train at once, since trials that share a stage keep only one worker busy."""
        return max(1, self.capacity // self.narrowest * 5 // 4)

    def poll(self) -> None:
        """Passes progress on, and lets the number of workers follow the cluster. Cheap to call often."""
        if time.monotonic() - self._polled > SECONDS_BETWEEN_POLLS:
            self._polled, self.capacity = time.monotonic(), self.share.capacity()
            news = ask(self.broker.poll.remote(self.capacity))
            if isinstance(news, DailError):
                raise news
            if news:
                self.advance(news)


@contextlib.contextmanager
def open_pool(files: Files, share: Share, widths: Sequence[int]) -> Iterator[Pool]:
    """For runs with `widths` workers. Refuses what the cluster can never give, and a store that a node cannot see."""
    share.check(max(widths))
    if (capacity := share.capacity()) < share.room():
        logging.getLogger(__name__).warning(
            "This node's memory serves %d workers, though there is room for more. --max-workers overrides it.", capacity
        )
    actor: Any = ray.remote(LaneBroker).options(num_cpus=0, max_concurrency=MOST_CALLS, label_selector=on_this_node())
    # Train and Tune each want a folder, though nothing that matters is kept there.
    with (
        tempfile.TemporaryDirectory(prefix="dail-", ignore_cleanup_errors=True) as scratch,
        probed_store(files, share) as probe,
    ):
        broker = actor.remote(files.location, probe, share, capacity, scratch)
        try:
            broker.warm_up.remote(widths[0])
            yield Pool(broker, share, scratch, capacity, min(widths))
        finally:
            ray.wait([broker.close.remote()], timeout=2)
            ray.kill(broker)


def ask(call: Any) -> Any:
    try:
        return ray.get(call)
    except RayError as error:
        raise DailError(f"Ray has stopped answering: {error}\nRun the same command again to resume.") from None


def compute_through(broker: Any, run: RunPlan, while_waiting: Callable[[], None] = lambda: None) -> Compute:
    def compute(stage: Stage) -> tuple[Manifest, bool]:
        call = broker.request.remote(stage)
        try:
            while not ray.wait([call], timeout=SECONDS_BETWEEN_POLLS)[0]:
                while_waiting()
        except BaseException:
            ray.cancel(call)
            raise
        outcome, is_first = ask(call)
        if isinstance(outcome, DailError):
            raise outcome
        return outcome, is_first

    return compute


@contextlib.contextmanager
def remote_compute(run: RunPlan, files: Files, threads: int | None, advance: Advance) -> Iterator[Compute]:
    """Computes one run's stages in Ray Train workers. A private Ray is not started until a stage is missing."""
    share = Share(threads or 1, gpus=float(run.backend.device == "cuda"))
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start() -> Compute:
            stack.enter_context(connect(None))
            pool = stack.enter_context(open_pool(files, share, [run.settings.train.workers]))
            pool.advance = advance
            return compute_through(pool.broker, run, pool.poll)

        yield lambda stage: start()(stage)

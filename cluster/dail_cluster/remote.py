"""A connection to Ray with a broker on it: what both a sweep and a single run compute their stages through."""

import contextlib
import functools
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError

from dail_cluster import DEFAULT_WAIT
from dail_cluster.broker import Room
from dail_cluster.connection import connect
from dail_cluster.demand import Requests, first_room
from dail_cluster.probes import probed_store
from dail_cluster.resources import Share, live_nodes, on_node, this_node
from dail_cluster.sharing import GpuSharing, fraction, most_without_idle_gpus
from dail_cluster.worker_groups import TrainBroker
from dail_core.errors import BadInput, DailError
from dail_core.progress import Advance, say, unwatched
from dail_core.runs.plan import RunPlan
from dail_core.runs.walk import Compute
from dail_core.stages.stage import Stage
from dail_core.store.files import MARKER, Files
from dail_core.store.stages import Manifest

SECONDS_BETWEEN_POLLS = 0.5
MOST_CALLS = 100_000
SECONDS_OF_GROWTH = 900
"""For this long after a cluster has grown, it is asked to double."""
FEWEST_RUNS_AHEAD = 4
SECONDS_BETWEEN_STORE_CHECKS = 60


class Pool:
    """The driver's side of the broker. It lets the workers follow the nodes, and the nodes follow the queue."""

    broker: Any
    scratch: str

    def __init__(self, files: Files, share: Share, widths: Sequence[int], can_grow: bool) -> None:
        self._files, self.share, self._widths, self._can_grow = files, share, widths, can_grow
        self.advance: Advance = unwatched
        self.requests = Requests()
        self._polled = self._growing_until = 0.0
        self._store_checked = time.monotonic()
        self._most_per_gpu: int | None = None
        self._say_once = functools.cache(say)
        self.room = self._measure()

    @property
    def most_trials(self) -> int:
        """More than can train at once: trials that share a stage keep one worker busy, and a queue calls for nodes."""
        runs, most = (workers // min(self._widths) for workers in (self.room.workers, self.room.most_workers))
        ahead = max(FEWEST_RUNS_AHEAD, runs) if time.monotonic() < self._growing_until else max(1, runs // 4)
        return max(1, min(runs + ahead, most * 5 // 4))

    def poll(self, runs_left: int = 1) -> None:
        """Passes progress on, too. Cheap to call often."""
        if time.monotonic() - self._polled < SECONDS_BETWEEN_POLLS:
            return
        self._polled, before, self.room = time.monotonic(), self.room, self._measure()
        if self.room.workers > before.workers and self.room.gpus == before.gpus:
            self.expect_growth()
        if self.room.workers < max(self._widths) <= before.workers:
            say(f"Nodes were lost. Waiting for room for {self.share.describe(max(self._widths))}.")
        news = ask(self.broker.poll.remote(self.room))
        if isinstance(news, DailError):
            raise news
        # A new request would take the room that a starting group is about to reserve.
        self.requests.keep(self.share, news.unplaced, may_add=not news.is_starting)
        if news.runs_per_gpu:
            self._share_gpus(news.runs_per_gpu, runs_left)
        if news.images:
            self.advance(news.images)
        if self._polled - self._store_checked > SECONDS_BETWEEN_STORE_CHECKS:
            # Workers wait out an outage too, but only the driver is heard saying so.
            self._files.size(MARKER)
            self._store_checked = time.monotonic()

    def expect_growth(self) -> None:
        self._growing_until = time.monotonic() + SECONDS_OF_GROWTH

    def _measure(self) -> Room:
        nodes = live_nodes()
        fitting, served = self.share.room_on(nodes.values()), self.share.served_by(nodes[this_node()])
        if served < fitting and not self.share.max_workers:
            self._say_once(
                f"This node's memory serves {served} workers, though there is room for more. "
                "--max-workers overrides it."
            )
        most = max(served, *self._widths)
        return Room(min(fitting, most), most if self._can_grow else min(fitting, most), self.share.gpus)

    def _share_gpus(self, runs: int, runs_left: int) -> None:
        # Worked out once, because every change restarts the workers.
        if self._most_per_gpu is None:
            nodes = live_nodes()
            workers = min(runs_left, self.share.served_by(nodes[this_node()]))
            self._most_per_gpu = most_without_idle_gpus(workers, self.share.threads, nodes.values())
        if fraction(runs := min(runs, self._most_per_gpu)) != self.share.gpus:
            self.share = replace(self.share, gpus=fraction(runs))
            say(f"Each GPU now takes {runs} run(s), by their measured memory and load. --gpus overrides it.")


@contextlib.contextmanager
def open_pool(
    files: Files, share: Share, widths: Sequence[int], wait: float | None, sharing: GpuSharing | None = None
) -> Iterator[Pool]:
    """For runs with `widths` workers. Waits `wait` seconds for room for the widest; None says that no node can come."""
    widths = list(dict.fromkeys(widths))
    room = share.room_on(live_nodes().values())
    if (most := min(room if wait is None else math.inf, share.max_workers or math.inf)) < max(widths):
        raise BadInput(
            f"A run needs {share.describe(max(widths))}, but there is room for {most}. "
            "Lower --threads, --gpus or train.workers, or raise --max-workers."
        )
    if wait is not None:
        with first_room(share, max(widths), wait):
            pass
    pool = Pool(files, share, widths, can_grow=wait is not None)
    if pool.room.workers > room:
        pool.expect_growth()
    actor: Any = ray.remote(TrainBroker)
    actor = actor.options(num_cpus=0, max_concurrency=MOST_CALLS, label_selector=on_node(this_node()))
    # Train and Tune each want a folder, though nothing that matters is kept there.
    with (
        tempfile.TemporaryDirectory(prefix="dail-", ignore_cleanup_errors=True) as pool.scratch,
        probed_store(files, share) as probe,
    ):
        pool.broker = actor.remote(files.location, probe, share.threads, pool.room, sharing, pool.scratch)
        try:
            pool.broker.warm_up.remote(widths[0])
            yield pool
        finally:
            pool.requests.withdraw()
            ray.wait([pool.broker.close.remote()], timeout=2)
            ray.kill(pool.broker)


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
def remote_compute(
    run: RunPlan, files: Files, threads: int | None, advance: Advance, wait: float = DEFAULT_WAIT
) -> Iterator[Compute]:
    """Computes one run's stages in Ray Train workers. A private Ray is not started until a stage is missing."""
    share = Share(threads or 1, gpus=float(run.backend.device == "cuda"))
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start() -> Compute:
            patience = wait if stack.enter_context(connect(None)) else None
            pool = stack.enter_context(open_pool(files, share, [run.settings.train.workers], patience))
            pool.advance = advance
            return compute_through(pool.broker, run, pool.poll)

        yield lambda stage: start()(stage)

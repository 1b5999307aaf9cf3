"""Hands each wanted stage to one worker group, however many trials wait for it. A group is one Ray Train job."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from dail_cluster.sharing import GpuSharing
from dail_core.errors import BadInput, DailError, DamagedFile, Diverged, StoreFailed
from dail_core.stages.stage import Stage
from dail_core.store.stages import Manifest

ATTEMPTS = 3
IDLE_SECONDS = 30.0
"""A group takes seconds to start, so it outwaits the short gaps between one trial and the next."""

_LASTING = Diverged, DamagedFile, BadInput, StoreFailed
"""Another attempt would end the same way, or has already been made."""

RunGroup = Callable[[int, int, float], Awaitable[str | None]]
"""Runs a group, given its number, its width and each worker's GPUs, until it ends. Returns why it broke, if it did."""


@dataclass(frozen=True)
class Room:
    """What the driver tells the broker."""

    workers: int
    """That may start on today's nodes."""
    most_workers: int
    """That may start if nodes are added."""
    gpus: float = 0
    """For each."""


@dataclass(frozen=True)
class News:
    """What the broker tells the driver."""

    images: int
    """Trained since the last news."""
    unplaced: list[int]
    """The width of each group that would start if there were more nodes."""
    is_starting: bool
    runs_per_gpu: int | None


@dataclass(eq=False)
class _Task:
    stage: Stage
    outcome: asyncio.Future[Manifest | DailError]
    waiters: int = 0
    attempts: int = 0
    is_claimed: bool = False
    failed_at: set[str] = field(default_factory=set)

    @property
    def width(self) -> int:
        return self.stage.settings.train.workers


@dataclass
class _Group:
    width: int
    gpus: float
    followers: dict[int, asyncio.Queue[Stage | None]]
    """For each rank but the first, the stages that it takes part in."""
    task: _Task | None = None
    place: str = ""
    has_started: bool = False
    is_leaving: bool = False
    idle_since: float = field(default_factory=time.monotonic)


class Broker:
    """Knows nothing of Ray: `run_group` starts workers, which then call `take` and `finish`."""

    def __init__(
        self, run_group: RunGroup, room: Room, sharing: GpuSharing | None = None, idle_seconds: float = IDLE_SECONDS
    ) -> None:
        self._run_group, self._room, self._sharing, self._idle_seconds = run_group, room, sharing, idle_seconds
        self._tasks: dict[str, _Task] = {}
        self._queue: deque[_Task] = deque()
        self._groups: dict[int, _Group] = {}
        self._numbers = itertools.count()
        self._watchers: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._false_starts = self._images = 0
        self._is_closed = False
        self._breakdown: DailError | None = None

    async def request(self, stage: Stage) -> tuple[Manifest | DailError, bool]:
        """The stage's manifest or error, and whether this caller is the one to count its training."""
        if (task := self._tasks.get(stage.key)) is None:
            task = self._tasks[stage.key] = _Task(stage, asyncio.get_running_loop().create_future())
            self._queue.append(task)
            self._adjust()
        task.waiters += 1
        try:
            outcome = await asyncio.shield(task.outcome)
        finally:
            task.waiters -= 1
            if not task.waiters and task in self._queue:
                self._queue.remove(task)
                del self._tasks[stage.key]
        is_first, task.is_claimed = not task.is_claimed, True
        return outcome, is_first

    async def take(self, number: int, rank: int = 0, place: str = "") -> Stage | None:
        """The next stage for one worker of a group, or None when it should leave. `place` names its node and GPU."""
        group = self._groups[number]
        if rank:
            return await group.followers[rank].get()
        group.has_started, group.place, group.idle_since, self._false_starts = True, place, time.monotonic(), 0
        while not (task := next((task for task in self._queue if self._suits(task, group)), None)):
            patience = group.idle_since + self._patience_of(group) - time.monotonic()
            if self._is_closed or patience <= 0:
                group.is_leaving = True
                self._adjust()
                break
            self._changed.clear()
            await _at_most(patience, self._changed.wait())
        if task:
            self._queue.remove(task)
            group.task, task.attempts = task, task.attempts + 1
        if not task or task.stage.kind == "fit":
            for follower in group.followers.values():
                follower.put_nowait(task.stage if task else None)
        return task.stage if task else None

    async def finish(self, number: int, key: str, outcome: Manifest | DailError, *, leaving: bool = False) -> None:
        group = self._groups[number]
        group.is_leaving |= leaving
        if (task := group.task) and task.stage.key == key:
            group.task = None
            self._conclude(task, outcome, group)
            self._adjust()

    async def advance(self, images: int) -> None:
        self._images += images

    async def warm_up(self, width: int) -> None:
        """Starts a first group while the first trial is still starting."""
        if not self._groups:
            self._start_group(width)

    async def poll(self, room: Room) -> News | DailError:
        """An error says why nothing can be trained."""
        if self._breakdown:
            return self._breakdown
        if room != self._room:
            self._room = room
            self._adjust()
        images, self._images = self._images, 0
        unplaced = _fitting(self._unserved(), self._room.most_workers - self._workers())
        is_starting = not all(group.has_started for group in self._groups.values())
        return News(images, unplaced, is_starting, self._sharing.runs if self._sharing else None)

    async def close(self) -> None:
        self._is_closed = True
        self._queue.clear()
        self._changed.set()

    def _suits(self, task: _Task, group: _Group) -> bool:
        """A broken GPU or node is always the first to be free, and would use up every attempt of every stage."""
        if (task.width, self._room.gpus) != (group.width, group.gpus):
            return False
        rivals = (other for other in self._serving() if other.width == task.width)
        return group.place not in task.failed_at or all(other.place in task.failed_at for other in rivals)

    def _serving(self) -> list[_Group]:
        return [group for group in self._groups.values() if group.has_started and not group.is_leaving]

    def _conclude(self, task: _Task, outcome: Manifest | DailError, group: _Group) -> None:
        may_pass = isinstance(outcome, DailError) and not isinstance(outcome, _LASTING)
        if not isinstance(outcome, DailError):
            if self._sharing:
                self._sharing.observe(outcome, group.gpus)
        elif may_pass and self._sharing and self._sharing.excuses(outcome, group.gpus):
            task.attempts -= 1
        else:
            task.failed_at.add(group.place)
        if may_pass and task.attempts < ATTEMPTS and task.waiters:
            self._queue.appendleft(task)
        else:
            del self._tasks[task.stage.key]
            task.outcome.set_result(outcome)

    def _adjust(self) -> None:
        self._changed.set()
        for width in _fitting(self._unserved(), self._room.workers - self._workers()):
            self._start_group(width)

    def _unserved(self) -> list[int]:
        """The width of each queued stage that no free group will take."""
        free = Counter(group.width for group in self._groups.values() if not group.task and not group.is_leaving)
        unserved = []
        for task in self._queue:
            free[task.width] -= 1
            if free[task.width] < 0 and not self._is_closed:
                unserved.append(task.width)
        return unserved

    def _start_group(self, width: int) -> None:
        number = next(self._numbers)
        self._groups[number] = _Group(width, self._room.gpus, {rank: asyncio.Queue() for rank in range(1, width)})
        self._watchers.add(watcher := asyncio.create_task(self._watch(number)))
        watcher.add_done_callback(self._watchers.discard)

    def _workers(self) -> int:
        return sum(group.width for group in self._groups.values())

    def _patience_of(self, group: _Group) -> float:
        """The seconds for which it may be idle."""
        if group.gpus != self._room.gpus:
            return 0
        served = {other.width for other in self._serving()}
        is_in_the_way = any(task.width not in served for task in self._queue)
        # Long enough for its own trial's next stage, or groups of two widths would replace each other at every stage.
        return self._idle_seconds / 10 if is_in_the_way else self._idle_seconds

    async def _watch(self, number: int) -> None:
        group, false_starts = self._groups[number], self._false_starts
        cause = await self._run_group(number, group.width, group.gpus)
        del self._groups[number]
        if group.task:
            self._conclude(group.task, DailError(f"Its worker died on the last of {ATTEMPTS} attempts. {cause}"), group)
        elif not group.has_started and false_starts == self._false_starts:
            # Groups that were starting side by side count once: they may all have been on one node that was lost.
            self._false_starts += 1
        if self._false_starts >= ATTEMPTS and not any(other.has_started for other in self._groups.values()):
            self._breakdown, self._is_closed = DailError(f"Workers cannot start: {cause}"), True
        self._adjust()


def _fitting(widths: list[int], workers: int) -> list[int]:
    """Those that room for `workers` holds, first come first served."""
    fitting = []
    for width in widths:
        if width <= workers:
            fitting.append(width)
            workers -= width
    return fitting


async def _at_most(seconds: float, waiting: Awaitable[Any]) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(waiting, seconds)

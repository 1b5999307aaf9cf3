"""Hands each wanted stage to one lane, however many trials wait for it. A lane is one Ray Train job."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from dail_core.errors import BadInput, DailError, DamagedFile, Diverged
from dail_core.stages.stage import Stage
from dail_core.store.stages import Manifest

ATTEMPTS = 3
IDLE_SECONDS = 30.0
"""A lane takes seconds to start, so it outwaits the short gaps between one trial and the next."""

RunLane = Callable[[int, int], Awaitable[str | None]]
"""Runs a lane, given its number and its width, until it ends. Returns why it broke, if it did."""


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
class _Lane:
    width: int
    followers: dict[int, asyncio.Queue[Stage | None]]
    """For each rank but the first, the stages that it takes part in."""
    task: _Task | None = None
    place: str = ""
    has_started: bool = False
    is_leaving: bool = False
    idle_since: float = field(default_factory=time.monotonic)


class Broker:
    """Knows nothing of Ray: `run_lane` starts workers, which then call `take` and `finish`."""

    def __init__(self, run_lane: RunLane, capacity: int, idle_seconds: float = IDLE_SECONDS) -> None:
        self._run_lane, self._capacity, self._idle_seconds = run_lane, capacity, idle_seconds
        self._tasks: dict[str, _Task] = {}
        self._queue: deque[_Task] = deque()
        self._lanes: dict[int, _Lane] = {}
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
        """The next stage for one worker of a lane, or None when it should leave. `place` names its node and GPU."""
        lane = self._lanes[number]
        if rank:
            return await lane.followers[rank].get()
        lane.has_started, lane.place, lane.idle_since, self._false_starts = True, place, time.monotonic(), 0
        while not (task := next((task for task in self._queue if self._suits(task, lane)), None)):
            patience = lane.idle_since + self._idle_seconds - time.monotonic()
            if self._is_closed or patience <= 0 or self._is_in_the_way():
                lane.is_leaving = True
                self._changed.set()
                break
            self._changed.clear()
            await _at_most(patience, self._changed.wait())
        if task:
            self._queue.remove(task)
            lane.task, task.attempts = task, task.attempts + 1
        if not task or task.stage.kind == "fit":
            for follower in lane.followers.values():
                follower.put_nowait(task.stage if task else None)
        return task.stage if task else None

    async def finish(self, number: int, key: str, outcome: Manifest | DailError, *, leaving: bool = False) -> None:
        lane = self._lanes[number]
        lane.is_leaving |= leaving
        if (task := lane.task) and task.stage.key == key:
            lane.task = None
            self._conclude(task, outcome, lane.place)
            self._adjust()

    async def advance(self, images: int) -> None:
        self._images += images

    async def warm_up(self, width: int) -> None:
        """Starts a first lane while the first trial is still starting."""
        if not self._lanes:
            self._start_lane(width)

    async def poll(self, capacity: int) -> int | DailError:
        """Takes the cluster's room for workers. Returns the images trained since the last call, or why none can be."""
        if self._breakdown:
            return self._breakdown
        if capacity != self._capacity:
            self._capacity = capacity
            self._adjust()
        images, self._images = self._images, 0
        return images

    async def close(self) -> None:
        self._is_closed = True
        self._queue.clear()
        self._changed.set()

    def _suits(self, task: _Task, lane: _Lane) -> bool:
        """A broken GPU or node is always the first to be free, and would use up every attempt of every stage."""
        if task.width != lane.width or lane.place not in task.failed_at:
            return task.width == lane.width
        return all(other.place in task.failed_at for other in self._serving() if other.width == task.width)

    def _serving(self) -> list[_Lane]:
        return [lane for lane in self._lanes.values() if lane.has_started and not lane.is_leaving]

    def _conclude(self, task: _Task, outcome: Manifest | DailError, place: str) -> None:
        may_pass = isinstance(outcome, DailError) and not isinstance(outcome, Diverged | DamagedFile | BadInput)
        if may_pass and task.attempts < ATTEMPTS and task.waiters:
            task.failed_at.add(place)
            self._queue.appendleft(task)
        else:
            del self._tasks[task.stage.key]
            task.outcome.set_result(outcome)

    def _adjust(self) -> None:
        """Starts a lane for each queued stage that no free lane will take, as far as there is room."""
        self._changed.set()
        free = Counter(lane.width for lane in self._lanes.values() if not lane.task and not lane.is_leaving)
        for task in self._queue:
            if free[task.width]:
                free[task.width] -= 1
            elif not self._is_closed and (not self._lanes or self._room() >= task.width):
                self._start_lane(task.width)

    def _start_lane(self, width: int) -> None:
        number = next(self._numbers)
        self._lanes[number] = _Lane(width, {rank: asyncio.Queue() for rank in range(1, width)})
        self._watchers.add(watcher := asyncio.create_task(self._watch(number)))
        watcher.add_done_callback(self._watchers.discard)

    def _room(self) -> int:
        return self._capacity - sum(lane.width for lane in self._lanes.values())

    def _is_in_the_way(self) -> bool:
        """Whether a stage waits that no started lane is wide or narrow enough for."""
        served = {lane.width for lane in self._serving()}
        return any(task.width not in served for task in self._queue)

    async def _watch(self, number: int) -> None:
        cause = await self._run_lane(number, self._lanes[number].width)
        lane = self._lanes.pop(number)
        if lane.task:
            death = DailError(f"Its worker died on the last of {ATTEMPTS} attempts. {cause}")
            self._conclude(lane.task, death, lane.place)
        elif not lane.has_started:
            self._false_starts += 1
        if self._false_starts >= ATTEMPTS and not any(other.has_started for other in self._lanes.values()):
            self._breakdown, self._is_closed = DailError(f"Workers cannot start: {cause}"), True
        self._adjust()


async def _at_most(seconds: float, waiting: Awaitable[Any]) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(waiting, seconds)

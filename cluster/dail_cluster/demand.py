"""Asking a cluster for room. A pending placement group is what an autoscaler acts on, and it ends with the driver."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.placement_group import PlacementGroup

from dail_cluster.ray_internals import no_node_can_come
from dail_cluster.resources import Share, live_nodes
from dail_core.errors import DailError
from dail_core.progress import say

SECONDS_BETWEEN_LOOKS = 0.2
SECONDS_BEFORE_SPEAKING = 2
"""A cluster with room answers well within this, so even `wait = 0` allows it."""
SECONDS_BETWEEN_REMINDERS = 60


class Requests:
    """Pending requests for the worker groups that today's nodes have no room for."""

    def __init__(self) -> None:
        self._pending: list[tuple[Share, int, PlacementGroup]] = []

    def keep(self, share: Share, widths: Sequence[int], *, may_add: bool) -> None:
        """A request that is met is dropped, which leaves its room to a worker group."""
        missing = Counter((share, width) for width in widths)
        earlier, self._pending = self._pending, []
        for asked, width, request in earlier:
            is_wanted = missing[asked, width] > 0
            missing[asked, width] -= 1
            if is_wanted and not _is_met(request):
                self._pending.append((asked, width, request))
            else:
                remove_placement_group(request)
        if may_add:
            self._pending += [(share, width, _request(share, width)) for _, width in missing.elements()]

    def withdraw(self) -> None:
        while self._pending:
            remove_placement_group(self._pending.pop()[2])


@contextlib.contextmanager
def first_room(
    share: Share, workers: int, wait: float, instead: Share | None = None
) -> Iterator[PlacementGroup | None]:
    """Holds room for `workers`, waiting up to `wait` seconds for it.

    Yields None if the cluster can get no GPU, but has or gets room for workers with the share `instead`.
    """
    started, next_word = time.monotonic(), SECONDS_BEFORE_SPEAKING
    with contextlib.ExitStack() as stack:
        stack.callback(remove_placement_group, request := _request(share, workers))
        second: PlacementGroup | None = None
        while not _is_met(request):
            if second and _is_met(second) and not _has_gpus():
                yield None
                return
            if instead and not second and not _has_gpus() and no_node_can_come(request):
                stack.callback(remove_placement_group, second := _request(instead, workers))
            waited = time.monotonic() - started
            if waited > max(wait, SECONDS_BEFORE_SPEAKING):
                on_cpus = " --device cpu trains without a GPU." if share.gpus and not second else ""
                raise DailError(
                    f"After {_clock(waited)} the cluster has no room for {share.describe(workers)}. "
                    f"{_why(share, workers, request)} Add nodes, raise --wait, "
                    f"or lower --threads or train.workers.{on_cpus}"
                )
            if waited > next_word:
                next_word += SECONDS_BETWEEN_REMINDERS
                left, why = _clock(wait - waited), _why(share, workers, request)
                say(f"Waiting up to {left} for room for {share.describe(workers)}. {why}")
            time.sleep(SECONDS_BETWEEN_LOOKS)
        yield request


def _why(share: Share, workers: int, request: PlacementGroup) -> str:
    if (room := share.room_on(live_nodes().values())) >= workers:
        return "The nodes are large enough, so other work may be using them."
    if no_node_can_come(request):
        return f"The nodes have room for {room}, and no autoscaler can add one that fits."
    return f"The nodes have room for {room}; `ray status` shows what the autoscaler is starting."


def _request(share: Share, workers: int) -> PlacementGroup:
    request: PlacementGroup = placement_group([share.resources] * workers)
    return request


def _is_met(request: PlacementGroup) -> bool:
    return bool(placement_group_table(request).get("state") == "CREATED")


def _has_gpus() -> bool:
    return any(node.get("GPU") for node in live_nodes().values())


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))

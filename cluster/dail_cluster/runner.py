"""Runs a sweep on Ray, which is not even imported until there is something to ask it."""

import contextlib
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from dail_cluster import DEFAULT_WAIT
from dail_cluster.sharing import GpuSharing
from dail_core.errors import BadInput
from dail_core.progress import Advance
from dail_core.stages.backend import Backend, DeviceChoice
from tune_spaces.job_queue import JobQueue
from tune_spaces.sweep import SweepPlan

if TYPE_CHECKING:
    from dail_cluster.remote import Pool


class RayRunner(contextlib.ExitStack):
    """Leaving it ends all that it started. Without `gpus`, small runs share a GPU."""

    def __init__(
        self,
        address: str | None,
        device: DeviceChoice,
        threads: int | None,
        gpus: float | None,
        max_workers: int | None,
        wait: float = DEFAULT_WAIT,
    ) -> None:
        super().__init__()
        if gpus is not None and not 0.01 <= gpus <= 1:
            raise BadInput(f"gpus = {gpus}: give each worker 0.01 to 1 GPU. For more GPUs a run, raise train.workers.")
        check_seconds(wait=wait)
        self._address, self._device, self._wait = address, device, wait
        self._threads, self._gpus, self._max_workers = threads or 1, gpus, max_workers
        self._can_grow: bool | None = None
        self._pool: Pool | None = None

    @cached_property
    def backend(self) -> Backend:
        is_callers_ray = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if not self._address and not is_callers_ray:
            return Backend.detect(self._device)
        from dail_cluster.probes import cluster_backend
        from dail_cluster.resources import Share

        self._connect()
        if self._device not in ("auto", "cuda"):
            return Backend.detect(self._device)
        return cluster_backend(self._device, Share(self._threads, self._gpus or 1), self._wait)

    def work(self, sweep: SweepPlan, job_queue: JobQueue, advance: Advance) -> None:
        from dail_cluster.remote import open_pool
        from dail_cluster.resources import Share
        from dail_cluster.trials import work_on_ray

        if self._pool is None:
            on_gpus = self.backend.device == "cuda"
            share = Share(self._threads, (self._gpus or 1) if on_gpus else 0, self._max_workers)
            # NCCL needs whole GPUs, and a run's seconds would depend on its neighbours.
            may_share = max(sweep.widths) == 1 and "seconds" not in sweep.space.objectives
            sharing = GpuSharing() if on_gpus and may_share and self._gpus is None else None
            wait = self._wait if self._connect() else None
            self._pool = self.enter_context(open_pool(job_queue.record.files, share, sweep.widths, wait, sharing))
        self._pool.advance = advance
        work_on_ray(job_queue, self._pool, self.backend)

    def _connect(self) -> bool:
        """Returns whether nodes may come and go."""
        from dail_cluster.connection import connect

        if self._can_grow is None:
            self._can_grow = self.enter_context(connect(self._address))
        return self._can_grow


def check_seconds(**given: float) -> None:
    for name, seconds in given.items():
        if not isinstance(seconds, int | float) or not 0 <= seconds <= 10**9:
            raise BadInput(f"{name} = {seconds!r}: give a number of seconds, from 0 to 1,000,000,000.")

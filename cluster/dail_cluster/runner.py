"""Runs a sweep on Ray, which is not even imported until there is something to ask it."""

import contextlib
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from dail_core.errors import BadInput
from dail_core.progress import Advance
from dail_core.stages.backend import Backend, DeviceChoice
from tune_spaces.job_queue import JobQueue
from tune_spaces.sweep import SweepPlan

if TYPE_CHECKING:
    from dail_cluster.remote import Pool


class RayRunner(contextlib.ExitStack):
    """Leaving it ends all that it started."""

    def __init__(
        self, address: str | None, device: DeviceChoice, threads: int | None, gpus: float, max_workers: int | None
    ) -> None:
        super().__init__()
        if not 0.01 <= gpus <= 1:
            raise BadInput(f"gpus = {gpus}: give each worker 0.01 to 1 GPU. For more GPUs a run, raise train.workers.")
        self._address, self._device = address, device
        self._threads, self._gpus, self._max_workers = threads or 1, gpus, max_workers
        self._is_connected = False
        self._pool: Pool | None = None

    @cached_property
    def backend(self) -> Backend:
        is_callers_ray = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        if not self._address and not is_callers_ray:
            return Backend.detect(self._device)
        from dail_cluster.probes import cluster_backend

        self._connect()
        return cluster_backend(self._device, self._gpus)

    def work(self, sweep: SweepPlan, job_queue: JobQueue, advance: Advance) -> None:
        from dail_cluster.remote import open_pool
        from dail_cluster.resources import Share
        from dail_cluster.trials import work_on_ray

        if self._pool is None:
            self._connect()
            share = Share(self._threads, self._gpus if self.backend.device == "cuda" else 0, self._max_workers)
            self._pool = self.enter_context(open_pool(job_queue.record.files, share, sweep.widths))
        self._pool.advance = advance
        work_on_ray(job_queue, self._pool, self.backend)

    def _connect(self) -> None:
        from dail_cluster.connection import connect

        if not self._is_connected:
            self.enter_context(connect(self._address))
            self._is_connected = True

"""Runs a sweep in this process, one run after another."""

import contextlib

from dail_core.progress import Advance
from dail_core.runs.walk import compute_here, walk_or_fail
from dail_core.stages.backend import Backend, DeviceChoice
from tune_spaces.job_queue import JobQueue
from tune_spaces.sweep import SweepPlan


class LocalRunner(contextlib.ExitStack):
    def __init__(self, device: DeviceChoice, threads: int | None) -> None:
        super().__init__()
        self.backend, self._threads = Backend.detect(device), threads

    def work(self, sweep: SweepPlan, job_queue: JobQueue, advance: Advance) -> None:
        files = job_queue.record.files
        compute = compute_here(files, self._threads, advance)
        while job := job_queue.ask():
            with contextlib.closing(walk_or_fail(job.run, files, compute)) as results:
                while job_queue.tell(job, next(results)):
                    pass

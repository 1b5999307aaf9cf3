"""Runs a sweep in this process, one run after another."""

import contextlib

from dail_core.progress import Advance
from dail_core.runs.backend import Backend, DeviceChoice
from dail_core.runs.walk import compute_here, walk_or_fail
from tune_spaces.agenda import Agenda
from tune_spaces.sweep import Sweep


class InTurnRunner(contextlib.ExitStack):
    def __init__(self, device: DeviceChoice, threads: int | None) -> None:
        super().__init__()
        self.backend, self._threads = Backend.detect(device), threads

    def work(self, sweep: Sweep, agenda: Agenda, advance: Advance) -> None:
        files = agenda.ledger.files
        compute = compute_here(files, self._threads, advance)
        while job := agenda.ask():
            with contextlib.closing(walk_or_fail(job.run, files, compute)) as results:
                while agenda.tell(job, next(results)):
                    pass

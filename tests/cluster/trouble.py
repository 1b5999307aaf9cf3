"""A method that goes wrong on purpose, in the second session."""

import os
import signal
from pathlib import Path

import torch
from trouble_marks import is_first_time, wait_at

from dail.parts import Method
from dail_core.training import checkpoints, features


class Trouble(Method):
    kind: str = "none"
    at_step: int = 1

    def start(self, model, features):
        self.steps = 0

    def losses(self, model, output, batch):
        self.steps += 1
        if self.kind == "no cache":
            features.CACHE_BYTES = 0
        if self.kind == "die once":
            checkpoints.SECONDS_BETWEEN_SAVES = 0
        if self.session.number == 2 and self.steps == self.at_step:
            if self.kind == "wait":
                wait_at(Path(os.environ["TROUBLE_GATE"]))
            if self.kind == "raise":
                raise torch.OutOfMemoryError("tried to allocate 1 TB")
            if self.kind == "die" or (self.kind == "die once" and is_first_time()):
                os.kill(os.getpid(), signal.SIGKILL)
        return {}

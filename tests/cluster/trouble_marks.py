"""How trouble.py signals to a test. It is a file of its own so that a plug-in imports one beside it."""

import contextlib
import os
import time
from pathlib import Path


def wait_at(gate):
    with contextlib.suppress(FileNotFoundError):
        (gate / str(os.getpid())).touch()
    while gate.exists():
        time.sleep(0.1)


def is_first_time():
    mark = Path(os.environ["TROUBLE_MARK"])
    was_there = mark.exists()
    mark.touch()
    return not was_there

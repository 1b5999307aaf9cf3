"""What tests of every package share."""

import subprocess
import sys

TINY = {
    "data.image_size": 8,
    "data.max_per_pair": 12,
    "memory.size": 40,
    "mixture.m": 3,
    "mixture.lambda_warmup": 1,
    "mixture.balance_steps": 5,
    "train.epochs": 2,
    "train.batch_size": 32,
}
"""On top of the `digits` preset: a run of under a second."""

SHORT = TINY | {"data.sessions": 3}
"""For runs on Ray, where each stage also waits for several processes."""


def as_flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


def dail_command(*words, **options):
    return subprocess.run([sys.executable, "-m", "dail", *map(str, words)], capture_output=True, text=True, **options)

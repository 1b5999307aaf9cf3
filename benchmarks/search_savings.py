"""What pruning and sharing save a search, and what they cost it: python -m benchmarks.search_savings DIGITS_FOLDER

The same 30-trial search over 10 sessions runs with and without pruning, on one core. Images and seconds are those of
the trials, without the final retraining.
"""

import sys
import tempfile
import time
from statistics import fmean, stdev

from dail.commands.text import columns
from dail_core.progress import unwatched
from dail_core.store.files import Files
from tune_spaces.files import load_space
from tune_spaces.job_queue import JobQueue
from tune_spaces.local_runner import LocalRunner
from tune_spaces.sweep import SweepPlan

SMALL = {
    "data.split": "NCD",
    "data.sessions": 10,
    "data.image_size": 12,
    "data.max_per_pair": 100,
    "memory.size": 100,
    "mixture.lambda_warmup": 1,
    "train.epochs": 7,
}
SEARCH = {
    "trials": 30,
    "mixture.delta": {"low": 0.4, "high": 1.0},
    "mixture.m": {"low": 5, "high": 60},
    "mixture.lambda_max": {"low": 0.01, "high": 1.0, "log": True},
    "mixture.beta": {"low": 0.1, "high": 10.0, "log": True},
    "mixture.eta": {"low": 0.01, "high": 1.0, "log": True},
}


def measure(source: str, prune: bool) -> dict[str, object]:
    space = {"seeds": [1, 2, 3], "set": SMALL | {"data.source": source}, "search": SEARCH | {"prune": prune}}
    cpu_seconds = []

    def work(job_queue: JobQueue) -> None:
        started = time.process_time()
        runner.work(sweep, job_queue, unwatched)
        cpu_seconds.append(time.process_time() - started)

    with tempfile.TemporaryDirectory() as store, LocalRunner("cpu", threads=1) as runner:
        sweep = SweepPlan(load_space(space), runner.backend)
        result = sweep.carry_out(Files(store, create=True), work, runner.close)
    trials = [member.result for member in result.runs if member.role == "trial"]
    assert result.best, "no trial finished"
    winner, base = result.best.winner_test_accuracy, result.best.base_test_accuracy
    return {
        "pruning": prune,
        "pruned": sum(trial.status == "pruned" for trial in trials),
        "images": sum(trial.trained_images for trial in trials),
        "CPU seconds": round(cpu_seconds[0]),
        "winner": f"{fmean(winner):.1f} ± {stdev(winner):.1f}",
        "base": f"{fmean(base):.1f} ± {stdev(base):.1f}",
    }


if __name__ == "__main__":
    print(columns([measure(sys.argv[1], prune) for prune in (True, False)]))

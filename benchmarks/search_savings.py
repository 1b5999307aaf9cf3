"""What pruning and sharing save a search, and what they cost it: python -m benchmarks.search_savings DIGITS_FOLDER

The same 30-trial search over 10 sessions runs with and without pruning, on one core.
"""

import sys
import tempfile
from statistics import fmean, stdev

import dail
from dail.commands.text import columns

SMALL = {
    "data.split": "NCD",
    "data.sessions": 10,
    "data.image_size": 12,
    "data.max_per_pair": 60,
    "memory.size": 100,
    "mixture.lambda_warmup": 1,
    "mixture.balance_steps": 10,
    "train.epochs": 5,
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
    with tempfile.TemporaryDirectory() as store:
        result = dail.sweep(space, store=store, ray=False, device="cpu", threads=1)
    trials = [member.result for member in result.runs if member.role == "trial"]
    assert result.best, "no trial finished"
    winner, base = result.best.winner_test_accuracy, result.best.base_test_accuracy
    return {
        "pruning": prune,
        "pruned": sum(trial.status == "pruned" for trial in trials),
        "images": sum(trial.trained_images for trial in trials),
        "seconds": round(sum(trial.train_seconds for trial in trials)),
        "winner": f"{fmean(winner):.1f} ± {stdev(winner):.1f}",
        "base": f"{fmean(base):.1f} ± {stdev(base):.1f}",
    }


if __name__ == "__main__":
    print(columns([measure(sys.argv[1], prune) for prune in (True, False)]))

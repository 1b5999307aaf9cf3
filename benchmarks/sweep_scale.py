"""What a trial costs beyond its training, and whether that stays flat: python -m benchmarks.sweep_scale [TRIALS]

Cheap trials of one session each go through Tune, the broker, one Train worker and a store in a temporary folder.
The same sweep is then given to the command again, which finds it finished.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dail.commands.text import columns
from dail_cluster.runner import RayRunner
from dail_core.progress import unwatched
from dail_core.runs.walk import RunResult
from dail_core.store.files import Files
from tune_spaces.files import load_space
from tune_spaces.job_queue import Job, JobQueue
from tune_spaces.sweep import SweepPlan

PARTS = 4
CHEAP = {
    "data.split": "NC",
    "data.sessions": 1,
    "data.image_size": 8,
    "data.max_per_pair": 1,
    "memory.size": 10,
    "mixture.m": 1,
    "mixture.balance_steps": 0,
    "train.epochs": 1,
}


def main(trials: int) -> None:
    marks: list[tuple[float, float, float]] = []
    training = [0.0]

    def note(job: Job, result: RunResult) -> None:
        training.append(training[-1] + result.train_seconds)
        marks.append((time.perf_counter(), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))

    def work(job_queue: JobQueue) -> None:
        job_queue.on_end = note
        runner.work(sweep, job_queue, unwatched)

    with tempfile.TemporaryDirectory() as store, RayRunner(None, "cpu", 1, 1, max_workers=1) as runner:
        fixed = "".join(f"{name} = {json.dumps(value)}\n" for name, value in CHEAP.items())
        file = Path(store, "cheap.toml")
        file.write_text(f"seeds = {list(range(trials))}\n[set]\n{fixed}[grid]\nmixture.delta = [0.7]\n")
        sweep = SweepPlan(load_space(file), runner.backend)
        if failed := sweep.carry_out(Files(store, create=True), work, runner.close).failed:
            raise SystemExit(failed[0].result.error)
        again = seconds_to_repeat(file, store)

    rows = []
    for part in range(PARTS):
        # Counting starts when the first trial has ended, which leaves Ray's start-up out.
        first, last = (part * (trials - 1) // PARTS, (part + 1) * (trials - 1) // PARTS)
        wall, cpu, _ = (
            (after - before) / (last - first) for before, after in zip(marks[first], marks[last], strict=True)
        )
        trained = (training[last + 1] - training[first + 1]) / (last - first)
        rows.append(
            {
                "trials": f"{first + 2}-{last + 1}",
                "seconds in stages": trained,
                "seconds beyond them": wall - trained,
                "driver CPU seconds": cpu,
                "driver peak MB": round(marks[last][2] / 1024),
            }
        )
    print(columns(rows))
    print(f"the finished sweep again: {again:.1f} s")


def seconds_to_repeat(file: Path, store: str) -> float:
    started = time.perf_counter()
    words = [sys.executable, "-m", "dail", "sweep", str(file), "--store", store, "--json"]
    output = subprocess.check_output(words, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert not json.loads(output)["trained_images"]
    return time.perf_counter() - started


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)

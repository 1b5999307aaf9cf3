"""Each command and its Python twin, on an input and on one ten times as large: `python -m benchmarks.commands`.

The inputs are 400 or 4,000 JPEG files, and a sweep of 20 or 200 made-up runs. A twin is timed in a process that has
already imported what it needs. Words after the command choose rows.
"""

import contextlib
import io
import itertools
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dail
from benchmarks.wide import write_images
from dail_analysis import Analysis
from dail_analysis.formats import render
from tests.analysis.stores import Store

REPEATS = 3


class Job(NamedTuple):
    name: str
    words: list[str]
    twin: Callable[[], object] | None = None
    before: Callable[[], object] = lambda: None


def fill(path: str, scale: int) -> tuple[str, str]:
    """Returns two of its runs."""
    store = Store(Path(path), classes=tuple(f"class {n}" for n in range(20)), domains=tuple("abcde"), epochs=20)
    random = np.random.default_rng(0)
    trials = [
        store.trial({"mixture.delta": delta / 10, "memory.size": 100 * size}, random.uniform(60, 90, 10).tolist(), seed)
        for delta, size, seed in itertools.product(range(1, 5), range(1, scale + 1), range(5))
    ]
    store.sweep("sizes", "grid", trials)
    return trials[0]["run_id"], trials[-1]["run_id"]


def store_jobs(scale: int) -> Iterator[Job]:
    first, last = fill("results", scale)

    def copy() -> None:
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree("results", "copy")

    tags = itertools.count()
    yield Job("status", ["status"], lambda: dail.load().runs)
    yield Job("table", ["table"], lambda: render(Analysis().tables(), "md"))
    yield Job("report", ["report"], dail.report)
    yield Job(
        "tag", ["tag", first, "a", "--store", "copy"], lambda: dail.tag(first, f"{next(tags)}", store="copy"), copy
    )
    yield Job("diff", ["diff", first, last], lambda: dail.diff(first, last))
    yield Job(
        "delete", ["delete", "sizes", "--yes", "--store", "copy"], lambda: dail.delete("sizes", store="copy"), copy
    )
    yield Job("track", ["track", "sizes", "--to", "tensorboard"], lambda: dail.track("sizes", to="tensorboard"))
    yield Job("pack", ["pack"], before=lambda: Path("results.zip").unlink(missing_ok=True))
    yield Job(
        "merge", ["merge", "results.zip", "--store", "new"], before=lambda: shutil.rmtree("new", ignore_errors=True)
    )
    yield Job("clean", ["clean"])


def image_jobs(scale: int) -> Iterator[Job]:
    write_images("images", 400 * scale)
    write_images("others", 400 * scale + 1)
    settings = {"data.source": "images", "train.epochs": 2, "memory.size": 20 * scale}
    flags = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
    run = dail.run("digits", settings, store="trained", device="cpu", quiet=True).run_id
    stored, on_cpu = ["--store", "trained"], {"store": "trained", "device": "cpu"}

    def anew() -> None:
        shutil.rmtree("new", ignore_errors=True)

    def undecoded() -> None:
        os.environ["DAIL_CACHE"] = tempfile.mkdtemp(dir=Path.cwd())

    yield Job("data check", ["data", "check", "images"], before=undecoded)
    yield Job("data check, again", ["data", "check", "images"])
    words = ["run", "digits", *flags, "--device", "cpu", "--store", "new"]
    yield Job("run", words, lambda: dail.run("digits", settings, store="new", device="cpu"), anew)
    yield Job(
        "predict", ["predict", run, "others", *stored, "--device", "cpu"], lambda: dail.predict(run, "others", **on_cpu)
    )
    words = ["evaluate", run, "others", *stored, "--device", "cpu"]
    yield Job("evaluate", words, lambda: dail.evaluate(run, "others", **on_cpu))
    yield Job(
        "export", ["export", run, "--overwrite", *stored], lambda: dail.export(run, store="trained", overwrite=True)
    )


def cpu_clock() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(it.ru_utime + it.ru_stime for it in used)


def least_time(work: Callable[[], object], before: Callable[[], object], clock: Callable[[], float]) -> str:
    times = []
    for _ in range(REPEATS):
        before()
        started = clock()
        with contextlib.redirect_stderr(io.StringIO()):
            work()
        times.append(clock() - started)
    return f"{min(times):.2f}"


def main(words: list[str]) -> None:
    clock, chosen = cpu_clock if "--cpu" in words else time.perf_counter, set(words) - {"--cpu"}
    rows: dict[str, list[str]] = {}
    for scale, jobs in itertools.product((1, 10), (store_jobs, image_jobs)):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["DAIL_CACHE"] = folder
            for job in (job for job in jobs(scale) if not chosen or job.words[0] in chosen):
                line = [sys.executable, "-m", "dail", *job.words]
                command = least_time(
                    lambda line=line: subprocess.run(line, check=True, capture_output=True), job.before, clock
                )
                rows.setdefault(job.name, []).extend(
                    [command, least_time(job.twin, job.before, clock) if job.twin else ""]
                )
                print(job.name, scale, *rows[job.name][-2:], file=sys.stderr)
    print("| Command | Seconds | In Python | At ten times the size | In Python |\n|---|--:|--:|--:|--:|")
    for name, times in rows.items():
        print(f"| `{name}` | {' | '.join(times)} |")


if __name__ == "__main__":
    main(sys.argv[1:])

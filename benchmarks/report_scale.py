"""The report of 1,000 made-up runs of the paper's size: `python -m benchmarks.report_scale FOLDER`.

Each run has 10 sessions of 200 epochs, 20 classes in 5 domains, and 30 components a class before the reduction.
"""

import itertools
import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from tests.analysis.browser import OFFLINE
from tests.analysis.stores import Store


def fill(path: Path) -> None:
    store = Store(path, classes=tuple(f"class {n}" for n in range(20)), domains=tuple("abcde"), epochs=200, m=30)
    random = np.random.default_rng(0)
    trials = [
        store.trial({"mixture.delta": delta / 10, "memory.size": size}, random.uniform(60, 90, 10).tolist(), seed)
        for delta, size, seed in itertools.product(range(1, 11), range(100, 2001, 100), range(5))
    ]
    store.sweep("large", "grid", trials)


def time_command(*words: str | Path) -> dict[str, float]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "dail", *words], check=True, stdout=subprocess.DEVNULL)
    after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    return {"seconds": seconds, "cpu_seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def open_page(report: Path) -> dict[str, float]:
    """Until the tables are there and the first figure is drawn."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        page.set_default_timeout(0)
        counters = page.context.new_cdp_session(page)
        counters.send("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready] .scatterlayer .point")
        seconds = time.perf_counter() - start
        metrics = {metric["name"]: metric["value"] for metric in counters.send("Performance.getMetrics")["metrics"]}
    return {"seconds": seconds, "cpu_seconds": metrics["ProcessTime"]}


def main(folder: Path) -> None:
    store, report = folder / "store", folder / "report.html"
    if not store.exists():
        fill(store)
    measured = {
        "build": time_command("report", store, "--output", report),
        "megabytes": report.stat().st_size / 1e6,
        "open": open_page(report),
        "table": time_command("table", store),
    }
    print(json.dumps(measured, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())

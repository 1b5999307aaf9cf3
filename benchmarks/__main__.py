"""Times dail and its peers in one process, and prints the ratios as a Markdown table, a row at a time.

On a CPU these are whole runs. A GPU's runs are long and their epochs short, so there it is one settled epoch of the
last session, E-step included.
"""

import argparse
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable

import torch

import dail
from benchmarks.plain import PlainRun
from benchmarks.workloads import WORKLOADS
from dail_core.config import PRESETS, resolve
from dail_core.runs.plan import plan_run
from dail_core.settings import Flat
from dail_core.stages.backend import Backend

Contender = Callable[[Flat], list[float]]
"""Does a run, and returns the seconds of its epochs if it knows them."""


def contenders(name: str, device: str, loader_workers: int) -> dict[str, Contender]:
    def ours(settings: Flat) -> list[float]:
        with tempfile.TemporaryDirectory() as store:
            if notes := dail.run("digits", settings, store=store, device=device, quiet=True).notes:
                print(*notes, file=sys.stderr)
            return dail.load(store).epochs["seconds"].to_pylist()

    def plain(settings: Flat) -> list[float]:
        (run := PlainRun(resolve(PRESETS["digits"], settings), device, loader_workers)).run()
        return run.epoch_seconds

    def avalanche(settings: Flat) -> list[float]:
        from benchmarks.avalanche_replay import run_avalanche

        run_avalanche(resolve(PRESETS["digits"], settings), device, loader_workers)
        return []

    has_avalanche = name == "replay" and importlib.util.find_spec("avalanche")
    return {"dail": ours, "plain": plain} | ({"Avalanche": avalanche} if has_avalanche else {})


def run_seconds(contender: Contender, settings: Flat) -> float:
    """The untimed first run pays for imports. Its other seed leaves nothing to reuse."""
    contender(settings | {"data.sessions": 1, "data.max_per_pair": 4, "seed": 0, "train.epochs": 1})
    started = time.perf_counter()
    contender(settings)
    return time.perf_counter() - started


def epoch_seconds(contender: Contender, settings: Flat) -> float:
    """The first epochs pay for cuDNN's choice of kernels and for recording graphs."""
    return contender(settings)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("device", choices=WORKLOADS)
    parser.add_argument("workloads", nargs="*", help="the names to time (default: all)")
    parser.add_argument("--loader-workers", type=int, help="for the peers' DataLoader (default: 0 on CPUs, 8 on CUDA)")
    parser.add_argument("--epochs", type=int, help="for each session (default: the workload's own)")
    options = parser.parse_args()
    on_cuda = options.device == "cuda"
    loader_workers = (8 if on_cuda else 0) if options.loader_workers is None else options.loader_workers
    torch.backends.cudnn.benchmark = True

    print(
        f"torch {torch.__version__},", torch.cuda.get_device_name() if on_cuda else f"{torch.get_num_threads()} threads"
    )
    print("| Workload | Run by | Seconds | Images/s | dail is faster by |\n|---|---|--:|--:|--:|")
    for name in options.workloads or WORKLOADS[options.device]:
        settings = WORKLOADS[options.device][name] | ({"train.epochs": options.epochs} if options.epochs else {})
        work = plan_run(resolve(PRESETS["digits"], settings), Backend.detect(options.device)).images_to_train()
        images = work[-1] / settings["train.epochs"] if on_cuda else sum(work)
        times: dict[str, float] = {}
        for who, contender in contenders(name, options.device, loader_workers).items():
            times[who] = taken = (epoch_seconds if on_cuda else run_seconds)(contender, settings)
            ratio = "" if who == "dail" else f"{taken / times['dail']:.2f}×"
            print(f"| {name} | {who} | {taken:.3g} | {images / taken:,.0f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()

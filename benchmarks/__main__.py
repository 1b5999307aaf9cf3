"""Times whole runs of dail and of its peers in one process, and prints the ratios as a Markdown table."""

import argparse
import importlib.util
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

Contender = Callable[[Flat], object]


def contenders(name: str, device: str, loader_workers: int) -> dict[str, Contender]:
    def ours(settings: Flat) -> None:
        with tempfile.TemporaryDirectory() as store:
            dail.run("digits", settings, store=store, device=device, quiet=True)

    def plain(settings: Flat) -> None:
        PlainRun(resolve(PRESETS["digits"], settings), device, loader_workers).run()

    def avalanche(settings: Flat) -> None:
        from benchmarks.avalanche_replay import run_avalanche

        run_avalanche(resolve(PRESETS["digits"], settings), device, loader_workers)

    has_avalanche = name.startswith("replay") and importlib.util.find_spec("avalanche")
    return {"dail": ours, "plain": plain} | ({"Avalanche": avalanche} if has_avalanche else {})


def seconds(contender: Contender, settings: Flat, warm_up: Flat) -> float:
    """The untimed first run pays for imports and cuDNN's choice of kernels. Its other seed leaves nothing to reuse."""
    contender(settings | warm_up | {"seed": 0, "train.epochs": 1})
    started = time.perf_counter()
    contender(settings)
    return time.perf_counter() - started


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
    warm_up = {} if on_cuda else {"data.sessions": 1, "data.max_per_pair": 4}

    print(
        f"torch {torch.__version__},", torch.cuda.get_device_name() if on_cuda else f"{torch.get_num_threads()} threads"
    )
    print("| Workload | Run by | Seconds | Images/s | dail is faster by |\n|---|---|--:|--:|--:|")
    for name in options.workloads or WORKLOADS[options.device]:
        settings = WORKLOADS[options.device][name] | ({"train.epochs": options.epochs} if options.epochs else {})
        images = sum(plan_run(resolve(PRESETS["digits"], settings), Backend.detect(options.device)).images_to_train())
        times: dict[str, float] = {}
        for who, contender in contenders(name, options.device, loader_workers).items():
            times[who] = taken = seconds(contender, settings, warm_up)
            ratio = "" if who == "dail" else f"{taken / times['dail']:.2f}×"
            print(f"| {name} | {who} | {taken:.1f} | {images / taken:,.0f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()

"""`dail sweep`."""

import argparse
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.filesize import decimal

from dail.commands import Outcome
from dail.commands.flags import add_hardware_flags, add_setting_flags, positive
from dail.commands.text import columns, percent
from tune_spaces.built_in import BUILT_IN

if TYPE_CHECKING:
    from tune_spaces.estimate import CostEstimate
    from tune_spaces.sweep import SweepResult
    from tune_spaces.winner import Best


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="SPACE|FILE.toml", help=f"a sweep file, or one of {', '.join(BUILT_IN)}")
    parser.add_argument("--base", metavar="PRESET|FILE.toml", help="sweep around this instead of the space's own base")
    parser.add_argument("--seeds", type=seeds, metavar="1,2,3", help="train each point with each of these seeds")
    parser.add_argument("--trials", type=positive, help="a search's number of trials; more continue it")
    parser.add_argument(
        "--dry-run", action="store_true", help="read or fetch the images, show the work ahead, and stop"
    )
    parser.add_argument("--address", help="join the Ray cluster at HOST:PORT, or auto (default: a private Ray here)")
    parser.add_argument("--no-ray", action="store_true", help="train one run after another in this process")
    parser.add_argument("--gpus", type=float, default=1.0, help="each worker's share of a GPU (default: 1)")
    parser.add_argument("--max-workers", type=positive, help="use at most this many workers (default: all that fit)")
    add_hardware_flags(parser)
    add_setting_flags(parser)


def seeds(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def execute(options: argparse.Namespace) -> Outcome:
    from dail.sweeping import dry_run, sweep

    what = {name: getattr(options, name) for name in ("base", "seeds", "trials")}
    what |= {name: getattr(options, name) for name in ("store", "address", "device", "threads")}
    if options.dry_run:
        return _outlook(dry_run(options.space, options.settings, **what))
    how = {"ray": not options.no_ray, "gpus": options.gpus, "max_workers": options.max_workers}
    return summarise(sweep(options.space, options.settings, **what, **how))


def summarise(result: "SweepResult") -> Outcome:
    rows = [
        {"trial": it.trial, "run": it.result.run_id, "role": it.role if result.best else None, "row": it.point.label}
        | {name: value for name, value in it.point.params.items() if not it.point.label or name.startswith("data.")}
        | {"seed": it.point.settings.seed, "status": it.result.status}
        | {name: percent(getattr(it.result, f"{name}_accuracy")) for name in ("average", "final")}
        for it in result.runs
    ]
    lines = [columns(rows), *(f"trial {it.trial} failed: {it.result.error}" for it in result.failed)]
    work = f"trained {result.trained_images:,} images in {result.train_seconds:.1f} s"
    lines.append(f"sweep {result.sweep_id}: {work if result.train_seconds else 'nothing was trained'}")
    if result.best:
        lines += _winner(result.best)
    return Outcome("\n".join(lines), result.to_json(), status=int(bool(result.failed)))


def _outlook(ahead: "CostEstimate") -> Outcome:
    about = "at most" if ahead.is_upper_bound else "about"
    lines = [
        f"runs:   {ahead.runs}, of which {ahead.finished_runs} are done",
        f"stages: {ahead.new_stages} to compute, {ahead.shared_stages} shared, {ahead.cached_stages} in the store",
        f"time:   {about} {timedelta(seconds=round(ahead.seconds))} for {ahead.images_to_train:,} training images, "
        f"with one worker on this machine's {'GPU' if ahead.timed_on == 'cuda' else 'CPU'}",
        f"disk:   {about} {decimal(ahead.disk_bytes)} of weights and exemplars",
    ]
    return Outcome("\n".join(lines), vars(ahead))


def _winner(best: "Best") -> list[str]:
    lines = [f"best: trial {best.trial}, {best.validation_accuracy:.2f}% on validation images. See {best.run_file}"]
    if len(best.pareto) > 1:
        lines.append(f"Pareto front: trials {', '.join(map(str, best.pareto))}")
    if best.test_difference is not None:
        interval = best.test_difference_interval
        spread = f"95% interval {interval[0]:+.2f} to {interval[1]:+.2f}" if interval else "one seed, so no interval"
        lines.append(f"winner minus base, retrained, on test images: {best.test_difference:+.2f} points ({spread})")
    return lines

"""`dail sweep`."""

import argparse
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.filesize import decimal

from dail.commands import Outcome
from dail.commands.flags import add_hardware_flags, add_retrain_flag, add_setting_flags, positive
from dail.commands.text import columns, percent, work_done
from dail.commands.track import add_track_flag
from dail_cluster import DEFAULT_WAIT
from tune_spaces.built_in import BUILT_IN

if TYPE_CHECKING:
    from tune_spaces.estimate import CostEstimate
    from tune_spaces.space import SweepPoint
    from tune_spaces.sweep import SweepResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="SPACE|FILE.toml", help=f"a sweep file, or one of {', '.join(BUILT_IN)}")
    parser.add_argument(
        "--base", metavar="FOLDER|PRESET|FILE.toml", help="sweep around this instead of the space's own base"
    )
    parser.add_argument("--seeds", type=seeds, metavar="1,2,3", help="train each point with each of these seeds")
    parser.add_argument("--orders", type=seeds, metavar="1,2,3", help="train each point in these seeds' session orders")
    parser.add_argument("--trials", type=positive, help="the number of trials of a search or [sobol]; more continue it")
    parser.add_argument(
        "--dry-run", action="store_true", help="read or fetch the images, show the work ahead, and stop"
    )
    parser.add_argument("--address", help="join the Ray cluster at HOST:PORT, or auto (default: a private Ray here)")
    parser.add_argument("--no-ray", action="store_true", help="train one run after another in this process")
    parser.add_argument("--gpus", type=float, help="each worker's share of a GPU (default: as measured)")
    parser.add_argument("--max-workers", type=positive, help="use at most this many workers (default: all that fit)")
    add_wait_flag(parser)
    add_retrain_flag(parser)
    add_track_flag(parser)
    add_hardware_flags(parser)
    add_setting_flags(parser)


def add_wait_flag(parser: argparse.ArgumentParser) -> None:
    words = f"how long a cluster may take to give the first worker room (default: {DEFAULT_WAIT})"
    parser.add_argument("--wait", type=float, default=DEFAULT_WAIT, metavar="SECONDS", help=words)


def seeds(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def execute(options: argparse.Namespace) -> Outcome:
    from dail.sweeping import dry_run, sweep

    what = {name: getattr(options, name) for name in ("base", "seeds", "orders", "trials")}
    what |= {name: getattr(options, name) for name in ("store", "address", "device", "threads", "wait")}
    if options.dry_run:
        return outlook(dry_run(options.space, options.settings, **what))
    how = {name: getattr(options, name) for name in ("gpus", "max_workers", "retrain_missing", "track")}
    return summarise(sweep(options.space, options.settings, ray=not options.no_ray, **what, **how))


def summarise(result: "SweepResult") -> Outcome:
    has_orders = len({it.point.settings.data.order_seed for it in result.runs}) > 1
    rows = [
        {"trial": it.trial, "run": it.result.run_id, "role": it.role if result.best else None, "row": it.point.label}
        | _shown_settings(it.point)
        | {"order": it.point.settings.data.order_seed if has_orders else None}
        | {"seed": it.point.settings.seed, "status": it.result.status}
        | {name: percent(getattr(it.result, f"{name}_accuracy")) for name in ("average", "final")}
        for it in result.runs
    ]
    lines = [columns(rows), *(f"trial {it.trial} failed: {it.result.error}" for it in result.failed)]
    work = work_done(result.trained_images, result.train_seconds)
    lines.append(f"sweep {result.sweep_id}: {work if result.train_seconds else 'nothing was trained'}")
    if result.best:
        lines.append(str(result.best))
    return Outcome("\n".join(lines), result.to_json(), status=int(bool(result.failed)))


def _shown_settings(point: "SweepPoint") -> dict[str, object]:
    """A labelled row stands for its settings, unless a search chose them."""
    shows_all = not point.label or point.chosen_by
    return {name: value for name, value in point.params.items() if shows_all or name.startswith("data.")}


def outlook(ahead: "CostEstimate") -> Outcome:
    about = "at most" if ahead.is_upper_bound else "about"
    lines = [
        f"runs:   {ahead.runs}, of which {ahead.finished_runs} are done",
        f"stages: {ahead.new_stages} to compute, {ahead.shared_stages} shared, {ahead.cached_stages} in the store",
        f"time:   {about} {timedelta(seconds=round(ahead.seconds))} for {ahead.images_to_train:,} training images, "
        f"with one worker on this machine's {'GPU' if ahead.timed_on == 'cuda' else 'CPU'}",
        f"disk:   {about} {decimal(ahead.disk_bytes)} of weights and exemplars",
    ]
    return Outcome("\n".join(lines), vars(ahead))

"""`dail run`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dail.commands import Outcome
from dail.commands.flags import add_hardware_flags, add_retrain_flag, add_setting_flags
from dail.commands.sweep import add_wait_flag, outlook
from dail.commands.text import work_done
from dail.commands.track import add_track_flag
from dail_core.config import PRESETS, anchor_paths, load_layer, resolve
from dail_core.errors import BadInput

if TYPE_CHECKING:
    from dail_core.runs.walk import RunResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base",
        metavar="FOLDER|PRESET|FILE.toml",
        help=f"your images, for which dail chooses the settings; a run file; or one of {', '.join(PRESETS)}. "
        "With --after, the folder of new images",
    )
    parser.add_argument("--after", metavar="RUN", help="train new images as this finished run's next session")
    parser.add_argument("--address", help="train on this Ray cluster; `auto` is the one that this machine is part of")
    parser.add_argument("--dry-run", action="store_true", help="show the work ahead, and stop")
    add_hardware_flags(parser)
    add_wait_flag(parser)
    add_retrain_flag(parser)
    add_track_flag(parser)
    add_setting_flags(parser)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.running import continue_run, run

    common = {"store": options.store, "device": options.device, "threads": options.threads}
    if options.dry_run:
        return _dry_run(options, common)
    common |= {"retrain_missing": options.retrain_missing, "track": options.track}
    if options.after is None:
        result = run(options.base, options.settings, address=options.address, wait=options.wait, **common)
        return _outcome(result, f"average {result.average_accuracy:.2f}%, final {result.final_accuracy:.2f}%")
    if options.address or "data.source" in options.settings:
        raise BadInput("--after takes neither --address nor --data.source. Use `dail run FOLDER --after RUN`.")
    continued = continue_run(options.after, options.base, options.settings, **common)
    domains = (
        f"{domain} {'absent' if accuracy is None else f'{accuracy:.2f}%'}"
        for domain, accuracy in continued.accuracy_by_domain.items()
    )
    gone = f"; {continued.absent_pairs} earlier pairs have no test images any more" if continued.absent_pairs else ""
    return _outcome(continued, ", ".join(domains) + gone)


def _dry_run(options: argparse.Namespace, hardware_and_store: dict[str, Any]) -> Outcome:
    from dail.sweeping import dry_run

    if options.after:
        raise BadInput("--dry-run cannot look ahead of --after. `dail data check FOLDER` shows the new images.")
    given = anchor_paths(options.settings, Path())
    workers = resolve(load_layer(options.base, given=given), given).train.workers
    one_run = {"grid": {"train.workers": [workers]}}
    where = {"address": options.address, "wait": options.wait}
    return outlook(dry_run(one_run, options.settings, base=options.base, **where, **hardware_and_store))


def _outcome(result: "RunResult", accuracy: str) -> Outcome:
    work = work_done(result.trained_images, result.train_seconds)
    return Outcome(
        f"run {result.run_id}: {accuracy} ({work if result.train_seconds else 'already in the store'})",
        result.to_json(),
    )

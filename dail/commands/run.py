"""`dail run`."""

import argparse

from dail.commands import Outcome
from dail.commands.flags import add_hardware_flags, add_setting_flags
from dail_core.settings import PRESETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="PRESET|FILE.toml", help=f"a run file, or one of {', '.join(PRESETS)}")
    add_hardware_flags(parser)
    add_setting_flags(parser)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.running import run

    result = run(options.base, options.settings, store=options.store, device=options.device, threads=options.threads)
    work = f"trained {result.trained_images:,} images in {result.train_seconds:.1f} s"
    return Outcome(
        f"run {result.run_id}: average {result.average_accuracy:.2f}%, final {result.final_accuracy:.2f}% "
        f"({work if result.train_seconds else 'already in the store'})",
        result.to_json(),
    )

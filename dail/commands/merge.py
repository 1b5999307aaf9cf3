"""`dail merge`."""

import argparse
from pathlib import Path

from dail.commands import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("archive", type=Path, metavar="FILE.zip", help="what `dail pack` wrote")


def execute(options: argparse.Namespace) -> Outcome:
    from dail_core.store.address import Address
    from dail_core.store.packing import merge

    runs = merge(options.archive, options.store)
    return Outcome(f"Added {runs} runs to {Address.of(options.store)}.", {"runs": runs})

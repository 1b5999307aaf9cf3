"""`dail pack`."""

import argparse
from pathlib import Path

from dail.commands import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=Path("results.zip"), help="a new file (default: results.zip)")


def execute(options: argparse.Namespace) -> Outcome:
    from dail_core.store.packing import pack

    runs = pack(options.store, options.output)
    return Outcome(f"Packed {runs} runs into {options.output}.", {"runs": runs, "output": options.output})

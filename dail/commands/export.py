"""`dail export`."""

import argparse

from dail.commands import Outcome
from dail.commands.flags import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--output", metavar="FILE.pt2", help="(default: the run's id, with .pt2)")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.using import export

    path = export(
        options.run, options.output, store=options.store, model_file=options.model_file, overwrite=options.overwrite
    )
    return Outcome(f"wrote {path}; torch.export.load reads it", {"path": str(path)})

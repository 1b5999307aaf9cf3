"""`dail diff`."""

import argparse

from dail.commands import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs=2, help="a run's id, or its first characters")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.comparing import diff

    difference = diff(*options.runs, store=options.store)
    return Outcome(str(difference), vars(difference))

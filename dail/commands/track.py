"""`dail track`."""

import argparse

from dail.commands import Outcome

_TRACKERS = "tensorboard[:FOLDER], wandb[:PROJECT] or mlflow[:EXPERIMENT]; may be repeated"


def add_track_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--track", action="append", metavar="TRACKER", help=f"send the curves to {_TRACKERS}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "owners", metavar="RUN|SWEEP", nargs="+", help="an id or its first characters, or a sweep's name"
    )
    parser.add_argument("--to", action="append", required=True, metavar="TRACKER", help=_TRACKERS)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.tracking import track

    track(*options.owners, to=options.to, store=options.store)
    return Outcome(f"Sent to {', '.join(options.to)}.", {"trackers": options.to})

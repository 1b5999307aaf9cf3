"""`dail report`."""

import argparse

from dail.commands import Outcome
from dail.commands.table import add_choice_of_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_results(parser)
    parser.add_argument("--output", default="report.html", metavar="FILE.html", help="(default: report.html)")
    parser.add_argument(
        "--details",
        action="append",
        default=[],
        metavar="RUN",
        help="a run that gets t-SNE and every dendrogram; may be repeated (default: the best of the newest sweeps)",
    )
    parser.add_argument("--thumbnails", action="store_true", help="put images of those runs' components into the file")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.reporting import report

    store = options.location or options.store
    path = report(store, options.output, sweep=options.sweep, details=options.details, thumbnails=options.thumbnails)
    return Outcome(f"Wrote {path}", {"report": str(path)})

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
    parser.add_argument("--figures", metavar="FOLDER", help="also write the figures there, as SVG and PDF for print")
    parser.add_argument("--watch", action="store_true", help="keep the report up to date until nothing is running")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.reporting import report

    store = options.location or options.store
    what = {name: getattr(options, name) for name in ("sweep", "tag", "details", "thumbnails", "figures", "watch")}
    path = report(store, options.output, **what)
    figures = f", and its figures into {options.figures}" if options.figures else ""
    return Outcome(f"Wrote {path}{figures}", {"report": str(path)})

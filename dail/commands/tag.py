"""`dail tag`."""

import argparse

from dail.commands import Outcome


def add_tag_filter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tag", help="only the runs and sweeps with this tag, and those sweeps' runs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("owner", metavar="RUN|SWEEP", help="an id or its first characters, or a sweep's name")
    parser.add_argument("tags", metavar="TAG", nargs="*", help="without any, its tags are shown")
    parser.add_argument("--remove", action="store_true", help="take these tags off")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.tagging import tag

    tags = tag(options.owner, *options.tags, remove=options.remove, store=options.store)
    return Outcome(", ".join(tags) or "It has no tags.", {"tags": tags})

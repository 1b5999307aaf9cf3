"""`dail clean`."""

import argparse

from rich.filesize import decimal

from dail.commands import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="say what would be freed, and delete nothing")


def execute(options: argparse.Namespace) -> Outcome:
    from dail_core.store.clean import clean

    cleaned = clean(options.store, dry_run=options.dry_run)
    verb = "would free" if options.dry_run else "freed"
    return Outcome(f"{verb} {decimal(cleaned.freed_bytes)} from {cleaned.stages} intermediate stages", vars(cleaned))

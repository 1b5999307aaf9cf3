"""`dail delete`."""

import argparse
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

from dail.commands import Outcome
from dail_core.errors import BadInput

if TYPE_CHECKING:
    from dail.deleting import Deletion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "owners", metavar="RUN|SWEEP", nargs="+", help="an id or its first characters, or a sweep's name"
    )
    parser.add_argument("--dry-run", action="store_true", help="show what would go, and delete nothing")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--force", action="store_true", help="also if it is marked as running, as after a kill")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.deleting import delete

    confirm = None if options.yes else _ask
    deletion = delete(
        *options.owners, store=options.store, dry_run=options.dry_run, force=options.force, confirm=confirm
    )
    if options.yes or options.dry_run:
        return Outcome(str(deletion), asdict(deletion))
    return Outcome(
        deletion.summary if deletion.done else "Nothing was deleted.", asdict(deletion), int(not deletion.done)
    )


def _ask(deletion: "Deletion") -> bool:
    print(deletion, file=sys.stderr)
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput("Nothing was deleted, since there is no terminal to ask in. Add --yes.")
    print("It cannot be undone. Delete? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")

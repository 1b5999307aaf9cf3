"""`dail doctor`."""

import argparse

from dail.commands import Outcome
from dail_cluster import DEFAULT_LIMIT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--address", help="examine the Ray cluster at HOST:PORT, or auto (default: this machine)")
    asking = "first give an autoscaler this long to start a worker's node (default: start none)"
    parser.add_argument("--wait", type=float, metavar="SECONDS", help=asking)
    answering = f"how long the nodes have to answer (default: {DEFAULT_LIMIT})"
    parser.add_argument("--limit", type=float, default=DEFAULT_LIMIT, metavar="SECONDS", help=answering)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.diagnosing import doctor

    found = doctor(address=options.address, store=options.store, wait=options.wait, limit=options.limit)
    return Outcome(str(found), found.to_json(), status=int(bool(found.failed)))

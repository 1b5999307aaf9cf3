"""`dail reproduce`."""

import argparse
from dataclasses import asdict

from dail.commands import Outcome
from dail.commands.flags import add_hardware_flags, positive
from dail.commands.sweep import add_wait_flag, outlook
from dail.commands.text import columns, percent
from dail.reproducing import Reproduction, checks, find_check, reproduce
from dail_core.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=f"one of {', '.join(checks())} (default: list them)")
    parser.add_argument("--only", action="append", default=[], metavar="ROW", help="run this row; may be repeated")
    parser.add_argument("--repeats", type=positive, help="the runs of each row (default: the check's own)")
    parser.add_argument("--data.source", dest="source", metavar="FOLDER", help="the data set, if you have it already")
    parser.add_argument("--dry-run", action="store_true", help="show the work ahead, and stop")
    parser.add_argument("--address", help="join the Ray cluster at HOST:PORT, or auto (default: a private Ray here)")
    parser.add_argument("--no-ray", action="store_true", help="train one run after another in this process")
    add_wait_flag(parser)
    add_hardware_flags(parser)


def execute(options: argparse.Namespace) -> Outcome:
    if options.name is None:
        rows = [{"name": it.name, "runs": it.repeats * len(it.rows), "source": it.source} for it in checks().values()]
        return Outcome(columns(rows), {"checks": rows})
    space = find_check(options.name).space(options.only, options.repeats)

    from dail.sweeping import dry_run

    where = {name: getattr(options, name) for name in ("store", "address", "device", "threads", "wait")}
    cost = outlook(dry_run(space, {} if options.source is None else {"data.source": options.source}, **where))
    if options.dry_run:
        return cost
    say(cost.text)
    what = {name: getattr(options, name) for name in ("only", "repeats", "source")}
    return _compared(reproduce(options.name, ray=not options.no_ray, **what, **where))


def _compared(result: Reproduction) -> Outcome:
    rows = [
        {"row": it.label, "accuracy": it.measure, "dail": percent(it.ours), "± 95%": percent(it.interval)}
        | {"runs": it.runs, "published": percent(it.published), "± sd": percent(it.deviation)}
        | {"agrees": "yes" if it.agrees else "no"}
        for it in result.figures
    ]
    failures = [f"{it.point.label} failed: {it.result.error}" for it in result.sweep.failed]
    lines = [columns(rows), *failures, f"Source: {result.source}.", *(f"Differs: {it}" for it in result.differences)]
    data = {"figures": [*map(asdict, result.figures)], "source": result.source, "differences": result.differences}
    status = int(bool(failures) or not all(it.agrees for it in result.figures))
    return Outcome("\n".join(lines), {**data, **result.sweep.to_json()}, status)

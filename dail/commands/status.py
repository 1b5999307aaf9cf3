"""`dail status`."""

import argparse
import shlex
from datetime import datetime
from pathlib import Path
from typing import Any

from dail.commands import Outcome
from dail.commands.tag import add_tag_filter
from dail.commands.text import columns, percent, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("location", nargs="?", metavar="STORE", help="the same as --store")
    parser.add_argument("--runs", action="store_true", help="also list the ended runs that belong to sweeps")
    add_tag_filter(parser)
    parser.add_argument("--optuna", type=Path, metavar="FILE.db", help="write the searches for optuna-dashboard")


def execute(options: argparse.Namespace) -> Outcome:
    from dail_core.store.reader import Results
    from tune_spaces.status import run_status, sweep_status

    results = Results(options.location or options.store, options.tag)
    sweeps, runs = sweep_status(results), run_status(results)
    listed = [run for run in runs if options.runs or not run["in_sweep"] or run["tags"] or run["status"] == "running"]
    failures = [
        f"{sweep['name']}, trial {failure['trial']} {failure['params']} failed: {failure['error']}"
        for sweep in sweeps
        for failure in sweep["failures"]
    ]
    failures += (f"run {run['run_id']} failed: {run['error']}" for run in runs if run["error"] and not run["in_sweep"])
    parts = [
        columns([_sweep_row(sweep) for sweep in sweeps]),
        columns(list(map(_run_row, listed))),
        "\n".join(printable(line) for failure in failures for line in failure.splitlines()),
    ]
    if options.optuna:
        from tune_spaces.dashboard import export_studies

        parts.append(f"Open the searches with: optuna-dashboard {shlex.quote(export_studies(results, options.optuna))}")
    data: dict[str, object] = {"sweeps": sweeps, "runs": runs, "absent": results.absent}
    return Outcome("\n\n".join(filter(None, parts)) or "The store is empty.", data)


def _sweep_row(sweep: dict[str, Any]) -> dict[str, object]:
    about = {"sweep": sweep["sweep_id"]} | {name: sweep[name] for name in ("name", "kind", "status")}
    return {**about, **sweep["trials"], "updated": _local(sweep["updated"]), "tags": ", ".join(sweep["tags"]) or None}


def _run_row(run: dict[str, Any]) -> dict[str, object]:
    return {
        "run": run["run_id"],
        "status": run["status"],
        "sessions": f"{run['sessions_done']}/{run['sessions_planned']}",
        "average": percent(run["average_accuracy"]),
        "final": percent(run["final_accuracy"]),
        "updated": _local(run["updated"]),
        "tags": ", ".join(run["tags"]) or None,
    }


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"

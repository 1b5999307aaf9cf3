"""`dail demo`."""

import argparse
from pathlib import Path

from dail.commands import Outcome
from dail.commands.sweep import summarise

DEMO = {
    "name": "demo",
    "base": "digits",
    "set": {"data.image_size": 16, "data.max_per_pair": 60, "train.epochs": 16, "mixture.lambda_warmup": 4},
    "grid": {"mixture.delta": [0.3, 0.8, 1.3], "memory.size": [10, 20, 80]},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, default=Path("report.html"), help="the report (default: report.html)")


def execute(options: argparse.Namespace) -> Outcome:
    import dail

    outcome = summarise(dail.sweep(DEMO, store=options.store, device="cpu"))
    report = dail.report(options.store, output=options.output)
    text = f"{outcome.text}\nOpen the report: {report.absolute().as_uri()}"
    return Outcome(text, outcome.data | {"report": str(report)}, outcome.status)

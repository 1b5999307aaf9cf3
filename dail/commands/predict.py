"""`dail predict`."""

import argparse
import csv
import io

from dail.commands import Outcome
from dail.commands.flags import add_device_flag, add_model_arguments, positive
from dail.commands.text import printable
from dail_core.progress import say

COLUMNS = ("path", "class", "component", "score", "probability")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="an image file, or a folder of them")
    parser.add_argument("--top", type=positive, default=1, metavar="K", help="the K likeliest classes (default: 1)")
    add_skip_flag(parser)
    add_device_flag(parser)


def add_skip_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-unreadable", action="store_true", help="name unreadable files, and go on without them")


def execute(options: argparse.Namespace) -> Outcome:
    from dail.using import predict

    how = {name: getattr(options, name) for name in ("store", "top", "skip_unreadable", "device", "model_file")}
    predictions = predict(options.run, options.images, **how)
    for problem in predictions.unreadable.values():
        say(f"Skipped: {printable(problem)}")

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    further = range(2, len(predictions[0].top) + 1)
    writer.writerow([*COLUMNS, *(f"{name}_{rank}" for rank in further for name in ("class", "probability"))])
    for row in predictions:
        ranked = [cell for name, chance in row.top.items() for cell in (name, f"{chance:.4f}")]
        writer.writerow([row.path, row.class_name, row.component, f"{row.score:.4f}", *ranked[1:]])
    rows = [dict(zip((*COLUMNS, "top"), row, strict=True)) for row in predictions]
    return Outcome(text.getvalue().removesuffix("\n"), {"predictions": rows, "unreadable": predictions.unreadable})

"""`dail predict`."""

import argparse
import csv
import io

from dail.commands import Outcome
from dail.commands.flags import add_device_flag, add_model_arguments

COLUMNS = ("path", "class", "component", "score")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="an image file, or a folder of them")
    add_device_flag(parser)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.using import predict

    predictions = predict(
        options.run, options.images, store=options.store, device=options.device, model_file=options.model_file
    )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [COLUMNS, *((*row[:-1], f"{row.score:.4f}") for row in predictions)]
    )
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in predictions]
    return Outcome(text.getvalue().removesuffix("\n"), {"predictions": rows})

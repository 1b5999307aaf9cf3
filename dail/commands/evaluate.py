"""`dail evaluate`."""

import argparse

from dail.commands import Outcome
from dail.commands.flags import add_device_flag, add_model_arguments, add_setting_flags
from dail.commands.predict import add_skip_flag
from dail_core.outputs import output_path, whole_file

_READING = ("data.class_column", "data.domain_column", "data.parts", "data.pixel_range")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("source", metavar="SOURCE", help="labelled images, in any layout that data.source takes")
    parser.add_argument(
        "--part",
        choices=("auto", "test", "validation", "train", "all"),
        default="auto",
        help="(default: the source's test part, or else its validation part, or else all of it)",
    )
    parser.add_argument("--keep-trained", action="store_true", help="also score images that the run was trained on")
    parser.add_argument("--confusion", metavar="FILE.csv", help="write the whole confusion matrix there")
    add_skip_flag(parser)
    add_device_flag(parser)
    add_setting_flags(parser, only=_READING)


def execute(options: argparse.Namespace) -> Outcome:
    from dail.evaluating import evaluate
    from dail_analysis.formats import render

    path = output_path(options.confusion) if options.confusion else None
    how = ("store", "part", "keep_trained", "skip_unreadable", "device", "model_file")
    evaluation = evaluate(options.run, options.source, options.settings, **{it: getattr(options, it) for it in how})
    if path:
        with whole_file(path) as draft:
            draft.write_text(render([evaluation.confusion_table()], "csv"), encoding="utf-8-sig")
    return Outcome(f"{evaluation}" + (f"\n\nWrote {path}" if path else ""), vars(evaluation))

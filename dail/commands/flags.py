"""Flags that several commands share: one for each setting, and the choice of hardware."""

import argparse
from collections.abc import Sequence
from typing import Any

from dail_core.config import parse_flag
from dail_core.config.help import setting_help
from dail_core.errors import BadInput
from dail_core.settings import Flat


class _Collect(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, flag: str | None = None) -> None:
        namespace.settings = namespace.settings | {self.dest: text}


def add_setting_flags(parser: argparse.ArgumentParser, only: Sequence[str] = ()) -> None:
    """The command then finds the settings that were given, typed and under dotted names, in `options.settings`."""
    parser.set_defaults(settings={})
    group = parser.add_argument_group(
        "settings", None if only else "A flag overrides the file, which overrides its preset."
    )
    for name, text in setting_help().items():
        if only and name not in only:
            continue
        group.add_argument(
            f"--{name}", action=_Collect, default=argparse.SUPPRESS, metavar="VALUE", help=text.replace("%", "%%")
        )


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a finished run's id, or its first characters")
    own = "if the backbone or the head is your own; may be repeated"
    parser.add_argument("--model.file", dest="model_file", action="append", metavar="FILE.py", help=own)


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default: a GPU, if any)")


def add_hardware_flags(parser: argparse.ArgumentParser) -> None:
    add_device_flag(parser)
    parser.add_argument("--threads", type=positive, help="CPU threads of a worker; CPU results depend on this number")


def add_retrain_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--retrain-missing", action="store_true", help="train finished runs again if their model is missing or damaged"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number, 1 or more")
    return int(text)


def parse_settings(declared: dict[str, str], other_words: Sequence[str]) -> Flat:
    """Flags that argparse does not know are taken as settings too, so that a misspelt one gets a suggestion."""
    given = dict(declared)
    words = iter(other_words)
    for word in words:
        if not word.startswith("--"):
            raise BadInput(f"{word!r} belongs to no flag. Give a list with commas, as in --data.domain_order a,b,c.")
        name, has_value, text = word[2:].partition("=")
        given[name.replace("-", "_")] = text if has_value else next(words, "")
    return {name: parse_flag(name, text) for name, text in given.items()}

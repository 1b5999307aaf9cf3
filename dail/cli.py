"""The `dail` command. Each subcommand is a module of `dail.commands` with `add_arguments` and `execute`."""

import argparse
import importlib
import io
import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from dail.commands import COMMANDS, Outcome
from dail.starting import spare_pandas
from dail_core import __version__
from dail_core.errors import BadInput, DailError, without_credentials

_READER_LEFT = 141
"""What a shell reports for any command whose pipe was closed."""


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            outcome = _outcome_of(words, owns_process=arguments is None)
            if text := json.dumps(outcome.data, default=str) if "--json" in words else outcome.text:
                print(text)
        finally:
            print(end="", flush=True)
    except OSError as error:
        # Python would otherwise try the output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _READER_LEFT
        return _failure(f"The output cannot be written: {error.strerror}.", 1, words).status
    return outcome.status


def _outcome_of(words: list[str], *, owns_process: bool) -> Outcome:
    try:
        return _execute(words, owns_process=owns_process)
    except DailError as error:
        return _failure(str(error), 2 if isinstance(error, BadInput) else 1, words)
    except KeyboardInterrupt:
        return _failure("Interrupted. Finished work is kept: run the same command again to resume.", 130, words)
    except OSError as error:
        return _failure(f"{error}. Finished work is kept: fix the cause and run the same command again.", 1, words)
    except Exception as error:
        print(_without_secrets(traceback.format_exc(), words), end="", file=sys.stderr)
        return _failure(f"{type(error).__name__}: {error}", 1, words)


def _execute(words: list[str], *, owns_process: bool) -> Outcome:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            super().error(_without_secrets(message, words))

    parser = Parser(prog="dail", description="Domain-aware incremental learning.")
    parser.add_argument("--version", action="version", version=f"dail {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        # Only the chosen command is imported, which keeps `dail --help` instant.
        if words[:1] == [name]:
            command = importlib.import_module(f"dail.commands.{name}")
            subparser.add_argument("--store", default="results", help="a folder or a URI (default: results)")
            subparser.add_argument("--json", action="store_true", help="print one JSON object on standard output")
            command.add_arguments(subparser)
            subparser.set_defaults(execute=command.execute)
    options, unknown = parser.parse_known_args(words)
    if "settings" in options:
        from dail.commands.flags import parse_settings

        options.settings = parse_settings(options.settings, unknown)
    elif unknown:
        raise BadInput(f"dail {words[0]} does not take {' '.join(unknown)}. See `dail {words[0]} --help`.")
    if owns_process:
        spare_pandas()
    outcome: Outcome = options.execute(options)
    return outcome


def _failure(message: str, status: int, words: list[str]) -> Outcome:
    message = _without_secrets(message, words)
    print(f"dail: {message}", file=sys.stderr)
    return Outcome("", {"error": message}, status)


def _without_secrets(text: str, words: list[str]) -> str:
    """A store's URI in the wrong place on the command line is quoted by code that does not know it for one."""
    for uri in (word[word.index("://") :] for word in words if "://" in word):
        from dail_core.store.address import shown

        for quoted in (uri, without_credentials(f"s{uri}")[1:]):
            text = text.replace(quoted, shown(uri)).replace(quoted.replace("://", ":/"), shown(uri))
    return without_credentials(text)

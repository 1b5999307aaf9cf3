"""The `dail` command. Each subcommand is a module of `dail.commands` with `add_arguments` and `execute`."""

import argparse
import importlib
import io
import json
import signal
import sys
import traceback
from collections.abc import Sequence

from dail.commands import COMMANDS, Outcome
from dail_core import __version__
from dail_core.errors import BadInput, DailError


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        outcome = _execute(words)
    except DailError as error:
        outcome = _failure(str(error), 2 if isinstance(error, BadInput) else 1)
    except KeyboardInterrupt:
        outcome = _failure("Interrupted. Finished work is kept: run the same command again to resume.", 130)
    except Exception as error:
        traceback.print_exc()
        outcome = _failure(f"{type(error).__name__}: {error}", 1)
    if text := json.dumps(outcome.data, default=str) if "--json" in words else outcome.text:
        print(text)
    return outcome.status


def _execute(words: list[str]) -> Outcome:
    parser = argparse.ArgumentParser(prog="dail", description="Domain-aware incremental learning.")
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
    outcome: Outcome = options.execute(options)
    return outcome


def _failure(message: str, status: int) -> Outcome:
    print(f"dail: {message}", file=sys.stderr)
    return Outcome("", {"error": message}, status)

"""`dail data check` and `dail data split`."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from dail.commands import Outcome
from dail.commands.flags import add_setting_flags
from dail.commands.text import aligned, printable
from dail_core.config import PRESETS, anchor_paths, load_layer, resolve
from dail_core.errors import BadInput
from dail_core.outputs import whole_file

if TYPE_CHECKING:
    from dail_core.data.check import DataCheck

MAX_DOMAIN_COLUMNS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("check", "split"), help="check a source, or print the split that a run had")
    parser.add_argument("subject", metavar="SOURCE|RUN", help="images, a preset or a run file; for split, a run's id")
    parser.add_argument("--write-split", metavar="FILE.csv", type=Path, help="write the sessions as a split file")
    add_setting_flags(parser)


def execute(options: argparse.Namespace) -> Outcome:
    return _check(options) if options.action == "check" else _stored_split(options)


def _check(options: argparse.Namespace) -> Outcome:
    from dail_core.config.choosing import choose_split
    from dail_core.data.check import check_data

    given = anchor_paths(options.settings, Path())
    if options.subject in PRESETS or options.subject.lower().endswith(".toml"):
        base = load_layer(options.subject, given=given)
    else:
        base = anchor_paths({"data.source": options.subject}, Path())
        base |= choose_split(base["data.source"], given) if Path(base["data.source"]).exists() else {}
    settings = resolve(base, given)
    check = check_data(settings.data, settings.evaluate)
    text = _describe(check, settings.data.split, settings.evaluate)
    if options.write_split and check.sessions:
        text += f"\n\n{_write_split([session.pairs for session in check.sessions], options.write_split)}"
    if not check.can_train:
        cause = check.unreadable[0] if check.unreadable else str(check.split_error)
        print(f"dail: Training would be refused. {printable(cause)}", file=sys.stderr)
    return Outcome(text, asdict(check) | {"can_train": check.can_train}, 0 if check.can_train else 2)


def _stored_split(options: argparse.Namespace) -> Outcome:
    from dail_core.data.split_files import split_as_csv
    from dail_core.store.reader import Results

    if options.settings:
        raise BadInput("dail data split takes no settings, since a run's split is fixed. Try dail data check.")
    split = json.loads(Results(options.store).run(options.subject)["split"])
    text = _write_split(split, options.write_split) if options.write_split else split_as_csv(split).rstrip("\n")
    return Outcome(text, {"split": split})


def _write_split(split: Sequence[Sequence[Sequence[str]]], path: Path) -> str:
    from dail_core.data.split_files import split_as_csv

    text = split_as_csv(split)
    # Excel needs the byte-order mark to show accents, and an existing file may hold somebody's edits.
    with whole_file(path, overwrite=False) as draft:
        draft.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")
    return f"Wrote the split to {path}. data.split takes this file."


def _describe(check: "DataCheck", split: str, evaluate: str) -> str:
    from dail_core.data.names import some_of

    train, test = sum(count.train for count in check.counts), sum(count.test for count in check.counts)
    sessions = [
        [number, f"{s.train:,}", f"{s.holdout:,}", s.new_classes]
        + [some_of(list(dict.fromkeys(names)), limit=4) for names in zip(*s.pairs, strict=True)]
        for number, s in enumerate(check.sessions, start=1)
    ]
    session_header = ["session", "train", evaluate, "new classes", "classes", "domains"]
    blocks = {
        f"Classes: {len(check.classes):,}. Domains: {len(check.domains):,}. Images, train/test: {train:,}/{test:,}": (
            _count_table(check)
        ),
        f"Sessions ({split})": [check.split_error] if check.split_error else aligned([session_header, *sessions]),
        f"Unreadable images: {len(check.unreadable):,}": check.unreadable,
        f"Held-out images with a copy in train, which is left out: {len(check.duplicates):,}": [
            " = ".join(pair) for pair in check.duplicates
        ],
    } | ({"Notes": check.notes} if check.notes else {})
    return "\n\n".join(
        "\n".join([title, *(f"  {printable(line)}" for line in lines)]) for title, lines in blocks.items()
    )


def _count_table(check: "DataCheck") -> list[str]:
    cells = {(count.class_name, count.domain): f"{count.train:,}/{count.test:,}" for count in check.counts}
    if len(check.domains) > MAX_DOMAIN_COLUMNS:
        return aligned([["class", "domain", "images"], *([*pair, cell] for pair, cell in cells.items())])
    rows = [[name, *(cells.get((name, domain), "-") for domain in check.domains)] for name in check.classes]
    return aligned([["class", *check.domains], *rows])

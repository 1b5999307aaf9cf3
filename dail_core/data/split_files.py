"""A split as a CSV file, with a row for each (class, domain) pair of each session."""

import csv
import difflib
import io
from collections.abc import Collection, Sequence

from dail_core.data.columns import require_column
from dail_core.data.images import Pair
from dail_core.data.names import clean
from dail_core.data.paths import setting_path
from dail_core.data.spreadsheet import read_sheet
from dail_core.errors import BadInput
from dail_core.settings.data import BUILT_IN_SPLITS

Row = tuple[str, int, Pair]
"""Where the row is, its session and its pair."""

_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def split_as_csv(split: Sequence[Sequence[Sequence[str]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["session", "class", "domain"])
    for session, pairs in enumerate(split, start=1):
        # The apostrophe keeps a spreadsheet from running a name as a formula.
        writer.writerows([session, *("'" * name.startswith(_FORMULA_STARTS) + name for name in pair)] for pair in pairs)
    return text.getvalue()


def read_split_rows(value: str) -> tuple[Row, ...]:
    path = setting_path("data.split", value, f"Choose {', '.join(BUILT_IN_SPLITS)} or a split file.")
    sheet = read_sheet(path, ["session"])
    remedy = "A split file has the columns session, class and domain."
    columns = [
        require_column(sheet.header, names, path, remedy) for names in (["session"], ["class", "label"], ["domain"])
    ]
    rows = []
    for line, cells in sheet.rows.items():
        session, class_name, domain = (clean(cells[sheet.header.index(column)]) for column in columns)
        number = session.removesuffix(".0")
        if not number.isdecimal() or len(number) > 9 or int(number) < 1:
            raise BadInput(f"{path}, line {line}: the session is {session!r}. Number sessions from 1.")
        rows.append((f"{path}, line {line}", int(number), (class_name, domain)))
    numbers = {session for _, session, _ in rows}
    if empty := [session for session in range(1, max(len(numbers), 1) + 1) if session not in numbers]:
        raise BadInput(f"{path} has no row for session {empty[0]}. Number sessions from 1, without gaps.")
    return tuple(rows)


def split_from_rows(rows: Sequence[Row], pairs: Collection[Pair]) -> list[list[Pair]]:
    """Checks the rows against the pairs that have training images."""
    classes, domains = {name for name, _ in pairs}, {domain for _, domain in pairs}
    sessions: list[dict[Pair, None]] = [{} for _ in range(max(session for _, session, _ in rows))]
    for where, session, (class_name, domain) in rows:
        pair = _known(class_name, classes, "class", where), _known(domain, domains, "domain", where)
        if pair in sessions[session - 1]:
            raise BadInput(f"{where}: session {session} lists {pair} twice. Remove the row, or change its session.")
        sessions[session - 1][pair] = None
    # A class may have no images in a domain.
    return [[pair for pair in session if pair in pairs] for session in sessions]


def _known(written: str, names: set[str], kind: str, where: str) -> str:
    for name in (written.removeprefix("'"), written):
        if name in names:
            return name
    close = difflib.get_close_matches(written.lower(), names, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else "`dail data check` lists those that it has."
    raise BadInput(f"{where}: the source has no training images of the {kind} {written!r}. {remedy}")

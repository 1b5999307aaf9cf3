"""Which column of a manifest or a Parquet file means what, and the entries that its rows give."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

from dail_core.data.images import NO_DOMAIN
from dail_core.data.listing import Content, Entry, Listing
from dail_core.data.names import Part, in_order_of_time, some_of
from dail_core.data.parts import Parts, guess_part
from dail_core.data.spreadsheet import column_key
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

IMAGE_COLUMNS = ("image", "img")
VECTOR_COLUMNS = ("features", "embedding", "embeddings", "vector")
CLASS_COLUMNS = ("coarse_label", "label", "class", "class_name", "label_name", "category", "class_id", "classid")
SESSION_COLUMNS = ("session", "batch")
PART_COLUMNS = ("split", "part", "set", "subset")

_FLAGS = {"1": True, "true": True, "0": False, "false": False}


def find_column(header: Sequence[str], candidates: Sequence[str], path: Path | str) -> str | None:
    for candidate in candidates:
        found = [name for name in header if column_key(name) == column_key(candidate)]
        if len(found) > 1:
            raise BadInput(f"{path} has {len(found)} columns called {candidate!r}. Keep one.")
        if found:
            return found[0]
    return None


def require_column(header: Sequence[str], candidates: Sequence[str], path: Path, remedy: str) -> str:
    if (column := find_column(header, candidates, path)) is None:
        wanted = " or ".join(map(repr, candidates))
        raise BadInput(f"{path} has no column {wanted}. Its columns are {some_of(header, limit=20)}. {remedy}")
    return column


def choose_columns(header: Sequence[str], settings: DataSettings, path: Path) -> dict[str, str]:
    """The column of each role that the file fills: class, domain, session and part. "" turns a role off."""

    def choose(role: str, given: str | None, usual: Sequence[str]) -> str | None:
        if given or role == "class":
            return require_column(header, [given] if given else usual, path, f"Set data.{role}_column to one of them.")
        return find_column(header, usual, path) if given is None else None

    class_column = choose("class", settings.class_column, CLASS_COLUMNS)
    domain_columns = ("fine_label", "domain") if class_column == "coarse_label" else ("domain",)
    roles = {
        "class": class_column,
        "domain": choose("domain", settings.domain_column, domain_columns),
        "session": choose("session", settings.session_column, SESSION_COLUMNS),
        "part": find_column(header, PART_COLUMNS, path),
    }
    return {role: column for role, column in roles.items() if column is not None}


def parts_among(columns: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """The role `part`, from the first of these columns that divides the rows, whatever it is called."""
    for name, cells in columns:
        distinct = set(cells)
        named = guess_part(name) if column_key(name).startswith("is_") else None
        if named and {_FLAGS.get(cell.lower()) for cell in distinct} == {True, False}:
            flags = [_FLAGS[cell.lower()] for cell in cells]
            # `is_valid` marks a validation part if it marks few rows, and otherwise those that are sound.
            if named.part != "val" or 2 * sum(flags) < len(flags):
                other = "test" if named.part == "train" else "train"
                return {"part": [named.part if flag else other for flag in flags]}
        elif len(distinct) <= 5:
            guesses = [guess_part(cell) for cell in distinct]
            kinds = {guess.part for guess in guesses if guess}
            if "train" in kinds and len(kinds) > 1:
                return {"part": list(cells)}
    return {}


def make_listing(
    names: Sequence[str],
    contents: Iterable[Content],
    values: Mapping[str, Sequence[str]],
    parts: Parts,
    domain: str = NO_DOMAIN,
    part: Part | None = None,
) -> Listing:
    """From each role's values. `domain` and `part` stand in for missing columns."""

    def column(role: str, default: str) -> Sequence[str]:
        return values.get(role) or [default] * len(names)

    domains = values.get("domain") or (column("session", domain) if domain == NO_DOMAIN else column("domain", domain))
    written_parts = column("part", part or "train")
    roles = {written: parts.of_cell(written) for written in set(written_parts)}
    rows = zip(names, values["class"], domains, written_parts, column("session", ""), column("file", ""), strict=True)
    entries = []
    for name, class_name, its_domain, written, session, file in rows:
        its_part = roles[written]
        if its_part is None or its_part == "plain":
            raise BadInput(
                f"{name} is in the part {written!r}. Write train, test or val, "
                f'or say what it means with data.parts = ["{written}=test"].'
            )
        if its_part == "train" and (not its_domain or ("session" in values and not session)):
            role = "session" if "session" in values and not session else "domain"
            raise BadInput(f"{name} has no {role}, which only a test image may lack. Fill it in.")
        if its_part != "unused":
            entries.append(Entry(name, class_name, its_domain or NO_DOMAIN, its_part, session, file))
    return Listing(entries, compress(contents, [roles[written] != "unused" for written in written_parts]))


def check_sessions(entries: Iterable[Entry]) -> None:
    sessions = {entry.session for entry in entries if entry.part == "train"}
    if any(sessions) and in_order_of_time(sessions) is None:
        raise BadInput(
            f"The order of the sessions {some_of([repr(name) for name in sorted(sessions)])} is unclear. Number them, "
            'or write dates as 2024-03-31. If the column is not about arrival, set data.session_column = "".'
        )

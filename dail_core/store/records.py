"""Result rows in Parquet files that no two writers share.

A *record* is what one owner (a run, a sweep, a trial) holds in the tables: one file in its head table, and a file of
the same name in each table that belongs to it. A new version is written under a new name, head last, and only then
are older versions deleted. The greatest name whose head is readable is the current one. An index of empty files,
one folder for each run, finds a run's versions without listing every run's.
"""

import contextlib
import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

from dail_core.errors import DamagedFile
from dail_core.store import parquet
from dail_core.store.files import Files, ReadOnlyFiles, unique_name
from dail_core.store.schema import RUN_TABLES

RECORD_NAME = re.compile(r"[\w-]+\.[01]\.[0-9a-f]+\.parquet")
"""File managers and syncing tools leave files with other names."""


def tables_under(head: str) -> tuple[str, ...]:
    return RUN_TABLES if head == "runs" else ()


def owner_of(name: str) -> str:
    return name.partition(".")[0]


def is_final(name: str) -> bool:
    return name.split(".")[1] == "1"


def write_record(
    files: Files, head: str, owner: str, tables: Mapping[str, pa.Table], *, final: bool, replaces: Iterable[str] = ()
) -> str:
    """Writes a version and returns its name. A final version outranks every one that is not, however new."""
    name = f"{owner}.{int(final)}.{unique_name()}.parquet"
    index_record(files, head, name)
    for table in (*tables_under(head), head):
        if table in tables:
            files.write(f"tables/{table}/{name}", parquet.encode(tables[table]))
    for older in replaces:
        if older < name:
            delete_record(files, head, older)
    return name


def delete_record(files: Files, head: str, name: str) -> None:
    for table in (head, *tables_under(head)):
        files.delete(f"tables/{table}/{name}")
    if head == "runs":
        files.delete(f"index/{owner_of(name)}/{name}")


def index_record(files: Files, head: str, name: str) -> None:
    """Comes before the record's own files, so that what a killed writer leaves behind is found and replaced."""
    if head == "runs":
        files.write(f"index/{owner_of(name)}/{name}", b"")


def run_versions(files: ReadOnlyFiles, run_id: str) -> list[str]:
    """The versions of one run, whole or not, the preferred one first."""
    return _names_in(files, f"index/{run_id}")


def versions(files: ReadOnlyFiles, head: str, prefix: str = "") -> dict[str, list[str]]:
    """The versions of each owner whose id starts with `prefix`, the preferred one first."""
    found: dict[str, list[str]] = {}
    for name in _names_in(files, f"tables/{head}"):
        if name.startswith(prefix):
            found.setdefault(owner_of(name), []).append(name)
    return found


def _names_in(files: ReadOnlyFiles, folder: str) -> list[str]:
    return list(filter(RECORD_NAME.fullmatch, reversed(files.sizes(folder))))


def read_file(files: ReadOnlyFiles, table: str, name: str) -> pa.Table | None:
    """None if the file is gone or damaged."""
    with contextlib.suppress(FileNotFoundError, DamagedFile):
        return files.read_checked(f"tables/{table}/{name}", parquet.decode)
    return None


def read_files(files: ReadOnlyFiles, table: str, names: Iterable[str]) -> dict[str, pa.Table]:
    """The readable ones among the named files."""
    names = list(names)
    contents = files.for_each(lambda name: read_file(files, table, name), names)
    return {name: rows for name, rows in zip(names, contents, strict=True) if rows is not None}


def read_heads(files: ReadOnlyFiles, head: str, prefix: str = "") -> dict[str, pa.Table]:
    """The current version of each owner whose id starts with `prefix`, by file name."""
    current: dict[str, pa.Table] = {}
    tried: set[str] = set()
    while True:
        # Listing again finds the successor of a version that was replaced while we read.
        settled = set(map(owner_of, current))
        wanted = [
            untried[0]
            for owner, names in versions(files, head, prefix).items()
            if owner not in settled and (untried := [n for n in names if n not in tried])
        ]
        if not wanted:
            return dict(sorted(current.items()))
        tried.update(wanted)
        current |= read_files(files, head, wanted)

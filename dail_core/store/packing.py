"""A store's results, without weights, as one ZIP file that merges into another store."""

import json
import re
import zipfile
from collections import defaultdict
from pathlib import Path

from dail_core.errors import BadInput, DamagedFile
from dail_core.store.files import FORMAT_VERSION, MARKER, Files, Location
from dail_core.store.records import delete_record, index_record, is_final, owner_of, read_heads, tables_under, versions
from dail_core.store.schema import COLUMNS, RUN_TABLES

HEADS = ("runs", "trials", "sweeps")
_MEMBER = re.compile(rf"tables/({'|'.join(COLUMNS)})/([\w-]+\.[01]\.[0-9a-f]+\.parquet)")


def pack(store: Location, archive: Path) -> int:
    """Returns the number of runs."""
    files = Files(store)
    current = {head: list(read_heads(files, head)) for head in HEADS}
    members = [f"tables/{t}/{name}" for head in HEADS for name in current[head] for t in (head, *tables_under(head))]
    try:
        contents = {member: files.read(member) for member in (MARKER, *members)}
    except FileNotFoundError as error:
        raise DamagedFile(f"{error}. If a sweep is running, it has just replaced that file: pack again.") from None
    try:
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED) as packed:
            for member, content in contents.items():
                packed.writestr(member, content)
    except OSError as error:
        raise BadInput(f"{archive} cannot be written: {error.strerror}. Choose another --output.") from None
    return len(current["runs"])


def merge(archive: Path, store: Location) -> int:
    """Adds what the store lacks, or has only in an earlier state, and returns the number of such runs."""
    records = _unpack(archive)
    files, added = Files(store, create=True), 0
    for head in HEADS:
        present = versions(files, head)
        for name, tables in records.items():
            own = present.get(owner_of(name), [])
            # A finished run stays, since only this store has its weights. Otherwise names sort by rank, then time.
            if head not in tables or (own and (own[0] >= name or is_final(own[0]))):
                continue
            index_record(files, head, name)
            for table in (*tables_under(head), head):
                files.write(f"tables/{table}/{name}", tables[table])
            for older in own:
                delete_record(files, head, older)
            added += head == "runs"
    return added


def _unpack(archive: Path) -> dict[str, dict[str, bytes]]:
    """Reads all of it first, so that a damaged file changes nothing."""
    records: dict[str, dict[str, bytes]] = defaultdict(dict)
    try:
        with zipfile.ZipFile(archive) as packed:
            if (version := json.loads(packed.read(MARKER))["format"]) > FORMAT_VERSION:
                raise BadInput(f"it has format {version}, which needs a newer dail")
            for member in filter(None, map(_MEMBER.fullmatch, packed.namelist())):
                records[member[2]][member[1]] = packed.read(member[0])
        if any("runs" in tables and len(tables) <= len(RUN_TABLES) for tables in records.values()):
            raise BadInput("some of a run's tables are missing")
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise BadInput(f"{archive} cannot be merged: {error}. Give a file that `dail pack` wrote.") from None
    return records

"""A store's results, without weights, as one ZIP file that merges into another store."""

import json
import re
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

from dail_core.errors import BadInput, DamagedFile
from dail_core.outputs import output_path, whole_file
from dail_core.store import parquet
from dail_core.store.files import FORMAT_VERSION, MARKER, Files, Location, ReadOnlyFiles, format_in
from dail_core.store.records import (
    RECORD_NAME,
    delete_record,
    index_record,
    is_final,
    owner_of,
    read_heads,
    tables_under,
    versions,
)
from dail_core.store.schema import COLUMNS, RUN_TABLES

HEADS = ("runs", "trials", "sweeps", "tags")
_MEMBER = re.compile(rf"tables/({'|'.join(COLUMNS)})/({RECORD_NAME.pattern})")


def pack(store: Location, archive: Path) -> int:
    """Returns the number of runs."""
    archive, files = output_path(archive, overwrite=False), ReadOnlyFiles(store)
    current = {head: list(read_heads(files, head)) for head in HEADS}
    members = [f"tables/{t}/{name}" for head in HEADS for name in current[head] for t in (head, *tables_under(head))]
    try:
        contents = files.for_each(lambda member: files.read_checked(member, _checked), members)
    except (FileNotFoundError, DamagedFile) as error:
        raise DamagedFile(
            f"{str(error).rstrip('.')}. If a sweep is running, it has just replaced that file: pack again. "
            "Otherwise repeat the command that made it."
        ) from None
    with whole_file(archive, overwrite=False) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as packed:
        # A dail that knows no tags counts the files without them.
        counts = {"files": len(members) - len(current["tags"]), "tags": len(current["tags"])}
        packed.writestr(MARKER, json.dumps({"format": FORMAT_VERSION} | counts))
        for member, content in zip(members, contents, strict=True):
            packed.writestr(member, content)
    return len(current["runs"])


def _checked(content: bytes) -> bytes:
    parquet.decode(content)
    return content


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
            format_in(marker := packed.read(MARKER))
            for member in filter(None, map(_MEMBER.fullmatch, packed.namelist())):
                records[member[2]][member[1]] = _checked(packed.read(member[0]))
        # A ZIP file's own list of members has no checksum.
        if sum(map(len, records.values())) < sum(json.loads(marker).get(it, 0) for it in ("files", "tags")):
            raise BadInput("some of its files are missing")
        if any("runs" in tables and not tables.keys() >= set(RUN_TABLES) for tables in records.values()):
            raise BadInput("some of a run's tables are missing")
    except (OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{archive} cannot be merged: {error}. Give a file that `dail pack` wrote.") from None
    return records

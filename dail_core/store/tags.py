"""Users' own names for runs and sweeps.

Each tag of each run or sweep is a record of its own, so two people who tag at once lose nothing. Taking a tag off
writes a newer version without it, which a merged pack cannot undo.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.store.records import delete_record, read_heads, versions, write_record
from dail_core.store.schema import make_table

LONGEST_TAG = 64


def checked_tag(text: object) -> str:
    tag = unicodedata.normalize("NFC", text.strip()) if isinstance(text, str) else ""
    if not 0 < len(tag) <= LONGEST_TAG or not tag.isprintable() or "," in tag:
        raise BadInput(f"{text!r:.80} cannot be a tag. Give 1 to {LONGEST_TAG} printable characters, without a comma.")
    return tag


def read_tags(files: ReadOnlyFiles, owner: str = "") -> dict[str, list[str]]:
    """The sorted tags under the id of each run or sweep that has any, or only of `owner`."""
    return tags_in(row for table in read_heads(files, "tags", owner).values() for row in table.to_pylist())


def tags_in(rows: Iterable[dict[str, str]]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for row in rows:
        if row["tag"] is not None:
            found[row["id"]].append(row["tag"])
    return {owner: sorted(tags) for owner, tags in found.items()}


def write_tag(files: Files, owner: str, tag: str, *, removed: bool = False) -> None:
    record = f"{owner}-{digest(tag)}"
    tables = {"tags": make_table("tags", [{"id": owner, "tag": None if removed else tag}])}
    write_record(files, "tags", record, tables, final=False, replaces=versions(files, "tags", record).get(record, ()))


def delete_tags(files: Files, owners: Iterable[str]) -> None:
    chosen = set(owners)
    for record, names in versions(files, "tags").items():
        for name in reversed(names) if record.rpartition("-")[0] in chosen else ():
            delete_record(files, "tags", name)

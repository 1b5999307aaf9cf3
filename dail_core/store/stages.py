"""Finished stages, kept under their key and never changed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from dail_core.hashing import digest_bytes
from dail_core.store.files import Files, ReadOnlyFiles, unique_name
from dail_core.store.state import State

Row = dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    """The record of a finished stage."""

    key: str
    state: State
    rows: dict[str, list[Row]]
    """What the stage adds to each result table, without run and session."""
    trained_images: int
    seconds: float
    peak_memory_mb: float
    hardware: str
    threads: int
    flops: float | None = None
    gpu_load: float | None = None
    card_memory_mb: float | None = None
    precision: str | None = None
    """What the stage really computed in."""
    notes: Sequence[str] = ()


def publish_stage(files: Files, manifest: Manifest) -> Manifest:
    """Writes the manifest, after its blobs. Returns the one that readers will pick, which may be a rival's."""
    content = json.dumps(vars(manifest) | {"state": asdict(manifest.state)}, separators=(",", ":")).encode()
    files.write(f"stages/{manifest.key}/{unique_name()}.{digest_bytes(content)}.json", content)
    return find_stage(files, manifest.key) or manifest


def find_stage(files: ReadOnlyFiles, key: str) -> Manifest | None:
    """The oldest manifest under the key that is whole and has all its blobs."""
    whole = (found for found in read_manifests(files, key) if all(blob.is_in(files) for blob in found.state.blobs))
    return next(whole, None)


def has_lost_weights(files: ReadOnlyFiles, key: str) -> bool:
    """Whether the stage was published or asked for here, and is not whole. Merged results were neither."""
    return bool(files.sizes(f"stages/{key}")) and find_stage(files, key) is None


def ask_for_weights(files: Files, key: str) -> None:
    """Makes a stage that was never here count as lost, for every process, until it has been computed."""
    if not files.sizes(f"stages/{key}"):
        files.write(f"stages/{key}/{unique_name()}.wanted", b"")


def read_manifests(files: ReadOnlyFiles, key: str) -> Iterator[Manifest]:
    """The whole manifests under the key, oldest first."""
    known = {field.name for field in fields(Manifest)}
    for name in files.sizes(f"stages/{key}"):
        if name.endswith(".json") and (content := files.read_intact(f"stages/{key}/{name}")):
            # A later dail may add fields without changing the format.
            stored: Row = {field: value for field, value in json.loads(content).items() if field in known}
            stored["state"] = State.from_json(stored["state"])
            yield Manifest(**stored)

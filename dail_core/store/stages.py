"""Finished stages, kept under their key and never changed."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from dail_core.hashing import digest_bytes
from dail_core.store.files import Files, unique_name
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


def publish_stage(files: Files, manifest: Manifest) -> Manifest:
    """Writes the manifest, after its blobs. Returns the one that readers will pick, which may be a rival's."""
    content = json.dumps(vars(manifest) | {"state": asdict(manifest.state)}, separators=(",", ":")).encode()
    files.write(f"stages/{manifest.key}/{unique_name()}.{digest_bytes(content)}.json", content)
    return find_stage(files, manifest.key) or manifest


def find_stage(files: Files, key: str) -> Manifest | None:
    """The oldest manifest under the key that is whole and has all its blobs."""
    whole = (found for found in read_manifests(files, key) if all(blob.is_in(files) for blob in found.state.blobs))
    return next(whole, None)


def has_lost_weights(files: Files, key: str) -> bool:
    """Whether the stage was published here and is damaged. Merged results never had their weights here."""
    return bool(files.sizes(f"stages/{key}")) and find_stage(files, key) is None


def read_manifests(files: Files, key: str) -> Iterator[Manifest]:
    """The whole manifests under the key, oldest first."""
    for name in files.sizes(f"stages/{key}"):
        try:
            content = files.read(f"stages/{key}/{name}")
        except FileNotFoundError:  # cleaned away since the listing
            continue
        if name.endswith(f".{digest_bytes(content)}.json"):
            fields = json.loads(content)
            yield Manifest(**fields | {"state": State.from_json(fields["state"])})

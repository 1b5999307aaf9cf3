"""Tensors in safetensors files that are named after their content, so that each is stored once."""

from dataclasses import dataclass

from dail_core.errors import DamagedFile
from dail_core.hashing import digest_bytes
from dail_core.store.files import Files


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int

    @property
    def name(self) -> str:
        return f"blobs/{self.digest}.safetensors"

    def is_in(self, files: Files) -> bool:
        return files.size(self.name) == self.size


def write_blob(files: Files, content: bytes) -> Blob:
    blob = Blob(digest_bytes(content), len(content))
    if not blob.is_in(files):
        files.write(blob.name, content)
    return blob


def read_blob(files: Files, blob: Blob) -> bytes:
    try:
        content = files.read(blob.name)
    except FileNotFoundError:
        raise DamagedFile(f"{files.path(blob.name)} is missing. Run its command again to recompute it.") from None
    if digest_bytes(content) != blob.digest:
        # With the file gone, the stages that need it count as not done.
        files.delete(blob.name)
        raise DamagedFile(f"{files.path(blob.name)} was damaged. Run its command again to recompute it.")
    return content

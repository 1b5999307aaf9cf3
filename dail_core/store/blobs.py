"""Tensors in safetensors files that are named after their content, so that each is stored once."""

from dataclasses import dataclass

from dail_core.errors import DamagedFile
from dail_core.hashing import digest_bytes
from dail_core.store.files import Files, ReadOnlyFiles

HOW_TO_RETRAIN = "Restore it from a copy, or repeat the command that trained it with --retrain-missing."


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int

    @property
    def name(self) -> str:
        return f"blobs/{self.digest}.safetensors"

    def is_in(self, files: ReadOnlyFiles) -> bool:
        return files.size(self.name) == self.size


def write_blob(files: Files, content: bytes) -> Blob:
    blob = Blob(digest_bytes(content), len(content))
    if not blob.is_in(files):
        files.write(blob.name, content)
    return blob


def read_blob(files: ReadOnlyFiles, blob: Blob) -> bytes:
    if (content := files.read_intact(blob.name)) is not None:
        return content
    problem = "missing" if files.size(blob.name) is None else "damaged"
    if isinstance(files, Files):
        # Training can compute it again: with the file gone, the stages that need it count as not done.
        files.set_aside(blob.name)
    raise DamagedFile(f"{files.path(blob.name)} is {problem}. {HOW_TO_RETRAIN}")

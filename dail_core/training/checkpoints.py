"""Disposable saves inside a long session. Randomness derives from the epoch, so resuming changes no result."""

import json
import time
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

from dail_core.hashing import digest_bytes
from dail_core.store.files import Files, unique_name
from dail_core.store.stages import Row

SECONDS_BETWEEN_SAVES = 120.0


class Checkpoints:
    def __init__(self, files: Files, key: str) -> None:
        self.files, self.folder = files, f"checkpoints/{key}"
        self._last_save = time.monotonic()

    def restore(self, state: Mapping[str, Tensor]) -> list[Row]:
        """Copies the newest whole checkpoint into the tensors, and returns the rows of the epochs that it had done."""
        for name in reversed(self.files.sizes(self.folder)):
            try:
                content = self.files.read(f"{self.folder}/{name}")
            except FileNotFoundError:  # a rival has moved on
                continue
            if name.endswith(f".{digest_bytes(content)}.safetensors"):
                saved = safetensors.torch.load(content)
                for part, tensor in state.items():
                    tensor.copy_(saved[part])
                rows: list[Row] = json.loads(saved["epochs"].numpy().tobytes())
                return rows
        return []

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES

    def save(self, state: Mapping[str, Tensor], epochs: list[Row]) -> None:
        tensors = {part: tensor.cpu().contiguous() for part, tensor in state.items()}
        tensors["epochs"] = torch.frombuffer(bytearray(json.dumps(epochs).encode()), dtype=torch.uint8)
        content = safetensors.torch.save(tensors)
        name = f"{unique_name()}.{digest_bytes(content)}.safetensors"
        self.files.write(f"{self.folder}/{name}", content)
        self.discard(keep=name)
        self._last_save = time.monotonic()

    def discard(self, keep: str | None = None) -> None:
        for name in self.files.sizes(self.folder):
            if name != keep:
                self.files.delete(f"{self.folder}/{name}")

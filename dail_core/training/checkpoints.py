"""Disposable saves inside a long session. Randomness derives from the epoch, so resuming changes no result."""

import json
import time
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from dail_core.hashing import digest_bytes
from dail_core.store.files import Files, unique_name
from dail_core.training.weights import as_bytes

SECONDS_BETWEEN_SAVES = 120.0


class Checkpoints:
    def __init__(self, files: Files, key: str) -> None:
        self.files, self.folder = files, f"checkpoints/{key}"
        self._last_save = time.monotonic()

    def newest(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the facts of the newest whole checkpoint, or nothing."""
        for name in reversed(self.files.sizes(self.folder)):
            if content := self.files.read_intact(f"{self.folder}/{name}"):
                tensors = safetensors.torch.load(content)
                return tensors, json.loads(tensors.pop("facts").numpy().tobytes())
        return {}, {}

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._last_save >= SECONDS_BETWEEN_SAVES

    def save(self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        encoded = torch.frombuffer(bytearray(json.dumps(facts).encode()), dtype=torch.uint8)
        content = as_bytes({**tensors, "facts": encoded})
        name = f"{unique_name()}.{digest_bytes(content)}.safetensors"
        self.files.write(f"{self.folder}/{name}", content)
        self.discard(keep=name)
        self._last_save = time.monotonic()

    def discard(self, keep: str | None = None) -> None:
        for name in self.files.sizes(self.folder):
            if name != keep:
                self.files.delete(f"{self.folder}/{name}")

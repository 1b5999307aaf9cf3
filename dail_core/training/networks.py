"""Building a run's networks and heads, anew or from the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dail_core.growth.base import Growth
from dail_core.hashing import digest
from dail_core.heads.base import Head
from dail_core.models.architecture import Architecture
from dail_core.models.extractor import Extractor
from dail_core.models.top import top_network
from dail_core.registry.loading import part_class
from dail_core.settings import Flat
from dail_core.settings.parts import Part, Role
from dail_core.store.blobs import Blob
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.training.pretrained import pretrained_network
from dail_core.training.weights import load_module, save_module


@dataclass(frozen=True)
class Networks:
    files: ReadOnlyFiles
    architecture: Architecture
    parts: Mapping[Role, Part]
    values: Flat
    """Of the settings that the parts declare."""
    device: torch.device

    def part(self, role: Role) -> Any:
        return part_class(role, self.parts[role], self.values)

    def head(self, blob: Blob | None, role: Role = "head") -> Head:
        head: Head = self.part(role)()
        return (load_module(self.files, blob, head) if blob else head).to(self.device)

    def side_by_side(self, blobs: Sequence[Blob]) -> list[Sequence[Blob]]:
        """A state's extractors, as the pieces of each network."""
        return [blobs] if blobs and self.architecture.growth else [[blob] for blob in blobs]

    def extractor(self, pieces: Sequence[Blob] = ()) -> Extractor:
        """Without pieces, as the first session starts it."""
        network = self._backbone(is_loaded_next=bool(pieces) and not self.architecture.growth)
        network.wants_signed_features = self.part("head").compares_directions
        if self.architecture.growth:
            network = self.part("growth")(network)
            for _ in range(len(pieces) - len(_pieces_of(network))):
                network.grow()
        for blob, piece in zip(pieces, _pieces_of(network), strict=bool(pieces)):
            load_module(self.files, blob, piece)
        return self.placed(network)

    def placed(self, network: Extractor) -> Extractor:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def identity(self, pieces: Sequence[Blob]) -> str:
        """The same for networks that give an image the same features."""
        roles: tuple[Role, ...] = ("backbone", "growth")
        values = [self.values.get(it.setting) for role in roles if role in self.parts for it in self.parts[role].slots]
        own_code = [self.architecture.own_code.get(role) for role in roles]
        built = vars(self.architecture) | {"read_out": None, "own_code": own_code}
        return digest([blob.digest for blob in pieces], built, values)

    def _backbone(self, *, is_loaded_next: bool) -> Any:
        architecture = self.architecture
        if architecture.top:
            return top_network(*architecture.top)
        if architecture.timm:
            return pretrained_network(self.files, architecture, with_weights=not is_loaded_next)
        return self.part("backbone")(architecture.image_size)


def save_extractor(files: Files, network: Extractor) -> tuple[Blob, ...]:
    return tuple(save_module(files, piece) for piece in _pieces_of(network))


def _pieces_of(network: Extractor) -> Sequence[torch.nn.Module]:
    return network.pieces() if isinstance(network, Growth) else [network]

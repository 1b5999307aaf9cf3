"""What one stage hands to the next."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from dail_core.hashing import digest
from dail_core.store.blobs import Blob


@dataclass(frozen=True)
class State:
    """A model and its memory. After consolidation it stands alone: predicting or continuing needs nothing else."""

    extractors: tuple[Blob, ...]
    """Oldest first. Their features are concatenated."""
    head: Blob
    memory: Blob | None
    classes: tuple[str, ...]
    """The label map, which only ever grows at its end."""
    domains: tuple[str, ...]
    """Names for the exemplars' domains, which only metrics read."""
    architecture: dict[str, Any]
    """The backbone, with its pretrained weights if it has any, the kind of head and the preprocessing."""

    @property
    def blobs(self) -> tuple[Blob, ...]:
        pretrained = self.architecture.get("pretrained")
        optional = (self.memory, Blob(**pretrained) if pretrained else None)
        return (*self.extractors, self.head, *(blob for blob in optional if blob))

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(
            extractors=tuple(Blob(**blob) for blob in fields["extractors"]),
            head=Blob(**fields["head"]),
            memory=Blob(**fields["memory"]) if fields["memory"] else None,
            classes=tuple(fields["classes"]),
            domains=tuple(fields["domains"]),
            architecture=fields["architecture"],
        )

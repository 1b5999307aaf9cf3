"""What one stage hands to the next."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from dail_core.hashing import digest
from dail_core.store.blobs import Blob


@dataclass(frozen=True)
class State:
    """A model and its memory. After consolidation it stands alone: predicting or continuing needs nothing else."""

    extractors: tuple[Blob, ...]
    """Oldest first. Their features are concatenated. Of a network that grows, its pieces."""
    head: Blob
    memory: Blob | None
    classes: tuple[str, ...]
    """The label map, which only ever grows at its end."""
    domains: tuple[str, ...]
    """Names for the exemplars' domains, which only metrics read."""
    architecture: dict[str, Any]
    """The backbone, with its pretrained weights if it has any, the kind of head and the preprocessing."""
    read_out: Blob | None = None
    """A closed-form head that predicts in place of the one that trains."""
    carried: Blob | None = None
    """The method's own tensors."""
    first_sessions: tuple[int, ...] = ()
    """For each class, the session that first brought it. Format 1 does not say."""
    unchanged_networks: int = 0
    """How many leading networks its last session left as they were."""

    @property
    def blobs(self) -> tuple[Blob, ...]:
        pretrained = self.architecture.get("pretrained")
        optional = (self.memory, self.read_out, self.carried, Blob(**pretrained) if pretrained else None)
        return (*self.extractors, self.head, *(blob for blob in optional if blob))

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        blobs = {name: Blob(**blob) for name in ("head", "memory", "read_out", "carried") if (blob := fields.get(name))}
        lists = {name: tuple(fields.get(name, ())) for name in ("classes", "domains", "first_sessions")}
        typed: dict[str, Any] = (
            fields | blobs | lists | {"extractors": tuple(Blob(**it) for it in fields["extractors"])}
        )
        return cls(**typed)

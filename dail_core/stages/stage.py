"""One unit of work, and the key under which its result is kept."""

from dataclasses import dataclass
from functools import cached_property

from dail_core.data.images import ImageSet
from dail_core.data.stream import SessionImages, open_stream
from dail_core.hashing import digest
from dail_core.settings import Settings, StageKind
from dail_core.settings.data import DataSettings
from dail_core.store.state import State


@dataclass(frozen=True)
class Source:
    """Where a stage's images are. It is not in the key: their content is."""

    settings: DataSettings
    evaluate: str
    position: int
    """The session's index in the stream."""

    def open(self) -> tuple[ImageSet, SessionImages]:
        stream = open_stream(self.settings, self.evaluate)
        return stream.images, stream.sessions[self.position]


@dataclass(frozen=True)
class OpenSource(Source):
    """Images that were put together in this process, which must therefore compute the stage itself."""

    images: ImageSet
    session: SessionImages

    def open(self) -> tuple[ImageSet, SessionImages]:
        return self.images, self.session


@dataclass(frozen=True)
class Stage:
    """All that a worker needs. It is small, so it can be sent to one."""

    kind: StageKind
    session: int
    settings: Settings
    """Only those that act in this stage."""
    parent: State | None
    source: Source
    data_digests: tuple[str, ...]
    """Of the incoming images and, when consolidating, of the hold-out."""
    device: str
    precision: str
    torch_minor: str
    code: str
    """The digest of the code that can change this stage."""

    @cached_property
    def key(self) -> str:
        return digest(
            self.kind,
            self.session,
            self.settings.flat(),
            getattr(self.settings.train, "passes", None),
            self.parent and self.parent.digest,
            self.data_digests,
            self.device,
            self.precision,
            self.torch_minor,
            self.code,
        )

"""What a run consists of, worked out before any training."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from dail_core.config.defaults import on_split
from dail_core.data.stream import SessionImages, Stream, open_stream
from dail_core.errors import BadInput
from dail_core.hashing import digest
from dail_core.settings import Settings, StageKind
from dail_core.settings.data import BUILT_IN_SPLITS
from dail_core.settings.model import VECTORS
from dail_core.settings.parts import Part
from dail_core.settings.train import epochs_for
from dail_core.stages.backend import Backend
from dail_core.stages.provenance import stage_code
from dail_core.stages.stage import OpenSource, Source, Stage
from dail_core.store.stages import Row
from dail_core.store.state import State
from dail_core.user_paths import PLACES

RUN_ID_LENGTH = 12


@dataclass(frozen=True)
class Earlier:
    """The finished run that another one continues."""

    row: Row
    """Of the table `runs`."""
    state: State
    tables: dict[str, list[Row]]
    absent_pairs: int
    """How many of its pairs have no held-out images any more."""
    next_source: OpenSource
    """The new images, with those of its held-out images that are still there."""


@dataclass(frozen=True)
class RunPlan:
    settings: Settings
    backend: Backend
    stream: Stream
    earlier: Earlier | None = None

    @property
    def numbers(self) -> range:
        """Of the stream's sessions."""
        first = self.earlier.row["sessions_done"] + 1 if self.earlier else 1
        return range(first, first + len(self.stream.sessions))

    @property
    def first_parent(self) -> State | None:
        return self.earlier.state if self.earlier else None

    @property
    def given(self) -> Row:
        return {name: it.name if isinstance(it, Part) else it for name, it in self.settings.given.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of its figures should know."""
        sessions, memory = self.stream.sessions, self.settings.memory
        holds_all = memory.per_class is None and memory.size >= sum(len(it.train) for it in sessions[:-1]) > 0
        if not holds_all or self.settings.unmet_need("memory.size"):
            return self.stream.notes
        note = f"memory.size = {memory.size:,} holds every earlier training image, so nothing can be forgotten."
        return (*self.stream.notes, note)

    @cached_property
    def id(self) -> str:
        """The same for the same work, wherever the images lie and whatever the settings without effect are."""
        stages = [
            self.stage(kind, session, self.first_parent).key
            for session in self.numbers
            for kind in ("fit", "consolidate")
        ]
        # Runs that a table tells apart stay apart, even where they share every stage.
        named = {name: value for name, value in self.settings.effective().items() if name not in PLACES}
        if self.settings.data.split not in BUILT_IN_SPLITS:
            named["data.split"] = self.stream.split_digest
        if self.earlier:
            named["continues"] = self.earlier.row["run_id"]
        return digest(stages, named)[:RUN_ID_LENGTH]

    def stage(self, kind: StageKind, session: int, parent: State | None) -> Stage:
        source, data = self._source(session)
        settings = self.settings.for_stage(kind, session)
        return Stage(
            kind=kind,
            session=session,
            settings=settings,
            parent=parent,
            source=source,
            data_digests=(data.train_digest,) if kind == "fit" else (data.train_digest, data.holdout_digest),
            device=self.backend.device,
            precision=self.backend.precision(self.settings.train.precision),
            torch_minor=self.backend.torch_minor,
            code=stage_code(kind, settings),
        )

    def _source(self, session: int) -> tuple[Source, SessionImages]:
        if self.earlier:
            return self.earlier.next_source, self.earlier.next_source.session
        return Source(self.settings.data, self.settings.evaluate, session - 1), self.stream.sessions[session - 1]

    def images_to_train(self) -> list[int]:
        """For each session, the images that all its epochs pass through the network."""
        incoming = [len(session.train) for session in self.stream.sessions]
        earlier = accumulate(incoming, initial=self.earlier.tables["sessions"][-1]["exemplars"] if self.earlier else 0)
        room = self.settings.memory.size * self.settings.traits["passes_over_memory"]
        return [
            self._epochs(number) * (new + min(old, room))
            for number, new, old in zip(self.numbers, incoming, earlier, strict=False)
        ]

    def _epochs(self, session: int) -> int:
        """Of all its phases."""
        settings, main = self.settings, self.settings.train.in_session(session).passes
        own = (slot.setting for slot in settings.parts["method"].slots if session > 1)
        shares = [settings.declared[it] for it in own if it.rpartition(".")[2] in settings.traits["later_phases"]]
        trains = settings.traits["trains_network"] and not (settings.traits["trains_once"] and session > 1)
        return (main + sum(epochs_for(share, main) for share in shares)) if trains else 0


def plan_run(settings: Settings, backend: Backend) -> RunPlan:
    """Decodes the images if this node has not yet, and refuses a split that they cannot give."""
    return plan_on(open_stream(settings.data, settings.evaluate), settings, backend)


def plan_on(stream: Stream, settings: Settings, backend: Backend) -> RunPlan:
    if bool(stream.images.vector_width) != settings.model.takes_vectors:
        held, remedy = (
            ("feature vectors", f"Set it to {VECTORS!r}")
            if stream.images.vector_width
            else ("images", "Name a network")
        )
        raise BadInput(f"model.backbone = {settings.model.backbone!r}, but data.source holds {held}. {remedy}.")
    return RunPlan(on_split(settings, [session.pairs for session in stream.sessions]), backend, stream)

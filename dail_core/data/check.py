"""What a source holds and which sessions it would give, found out without training."""

from dataclasses import dataclass

import numpy as np

from dail_core.data.holdout import choose_sides
from dail_core.data.images import ImageSet, Pair, PixelRange
from dail_core.data.remarks import notes_on_source
from dail_core.data.sources import open_source
from dail_core.data.stream import SessionImages, Stream, listed_split, plan_stream
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings


@dataclass(frozen=True)
class Count:
    class_name: str
    domain: str
    train: int
    test: int


@dataclass(frozen=True)
class PlannedSession:
    pairs: tuple[Pair, ...]
    new_classes: int
    train: int
    holdout: int


@dataclass(frozen=True)
class DataCheck:
    classes: tuple[str, ...]
    domains: tuple[str, ...]
    counts: list[Count]
    """Of the pairs that have images."""
    sessions: list[PlannedSession]
    test_files: list[str]
    """The held-out images: the test part, or the validation part if the run is scored on that."""
    unreadable: list[str]
    duplicates: list[tuple[str, str]]
    """A training image that is left out, and the held-out image that it equals."""
    pixel_range: PixelRange | None
    notes: list[str]
    split_error: str | None
    """Why these images give no sessions, or none whose figures would mean anything."""

    @property
    def can_train(self) -> bool:
        return not self.unreadable and self.split_error is None


def check_data(settings: DataSettings, evaluate: str = "test") -> DataCheck:
    decoded = open_source(settings)
    sides, files, split_error = choose_sides(decoded, settings, evaluate), decoded.files(), None
    try:
        stream = plan_stream(decoded, settings, evaluate, listed_split(settings), continuing=False)
    except BadInput as error:
        stream, split_error = (
            Stream(sides.images, (), (*notes_on_source(decoded, sides, settings, evaluate),)),
            str(error),
        )

    notes, makes_domains = list(stream.notes), settings.variants or settings.classes_per_domain
    if settings.split == "ND" and settings.domain_order is None and len(stream.sessions) > 1 and not makes_domains:
        shuffled = "The order of domains comes from data.order_seed. data.domain_order would fix it."
        notes.append(shuffled if decoded.arrivals is None else "Sessions follow the order in which the images arrived.")
    return DataCheck(
        classes=stream.images.class_names,
        domains=stream.images.domain_names,
        counts=_counts(stream.images),
        sessions=_planned(stream.sessions),
        test_files=[files[row] for row in np.flatnonzero(sides.held)],
        unreadable=decoded.unreadable,
        duplicates=[(files[trained], files[held]) for held, trained in sorted(sides.copies.items())],
        pixel_range=stream.images.pixel_range,
        notes=notes,
        split_error=split_error,
    )


def _counts(images: ImageSet) -> list[Count]:
    is_train, groups = images.is_train, images.rows_by_pair(images.labels >= 0)
    return [Count(*pair, int(is_train[rows].sum()), int(images.is_test[rows].sum())) for pair, rows in groups.items()]


def _planned(sessions: tuple[SessionImages, ...]) -> list[PlannedSession]:
    known: set[str] = set()
    planned = []
    for session in sessions:
        new = {name for name, _ in session.pairs} - known
        known |= new
        planned.append(PlannedSession(session.pairs, len(new), len(session.train), len(session.holdout)))
    return planned

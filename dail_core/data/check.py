"""What a source holds and which sessions it would give, found out without training."""

from dataclasses import dataclass

from dail_core.data.holdout import with_test_part
from dail_core.data.images import ImageSet, Pair
from dail_core.data.names import some_of
from dail_core.data.sources import open_source
from dail_core.data.stream import SessionImages, listed_split, plan_stream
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
    unreadable: list[str]
    duplicates: list[tuple[str, str]]
    """A training and a test image with the same pixels at `data.image_size`."""
    notes: list[str]
    split_error: str | None

    @property
    def can_train(self) -> bool:
        return not self.unreadable and self.split_error is None


def check_data(settings: DataSettings, evaluate: str = "test") -> DataCheck:
    decoded = open_source(settings)
    images = with_test_part(decoded.images, settings.test_share, settings.test_seed)
    sessions: tuple[SessionImages, ...] = ()
    split_error = None
    try:
        sessions = plan_stream(decoded, settings, evaluate, listed_split(settings)).sessions
    except BadInput as error:
        split_error = str(error)

    counts, notes = _counts(images), list(decoded.notes)
    if held := int(images.is_test.sum() - decoded.images.is_test.sum()):
        notes.append(f"{held:,} images are held out as a test part (data.test_share = {settings.test_share}).")
    if sessions:
        notes += _remarks(counts, sessions, images, evaluate)
    if settings.split == "ND" and settings.domain_order is None and len(sessions) > 1:
        shuffled = "The order of domains comes from data.order_seed. data.domain_order would fix it."
        notes.append(shuffled if decoded.arrivals is None else "Sessions follow the order in which the images arrived.")
    return DataCheck(
        classes=images.class_names,
        domains=images.domain_names,
        counts=counts,
        sessions=_planned(sessions),
        unreadable=decoded.unreadable,
        duplicates=decoded.duplicates,
        notes=notes,
        split_error=split_error,
    )


def _counts(images: ImageSet) -> list[Count]:
    groups = images.rows_by_pair(images.labels >= 0)
    tested = {pair: int(images.is_test[rows].sum()) for pair, rows in groups.items()}
    return [Count(*pair, len(rows) - tested[pair], tested[pair]) for pair, rows in groups.items()]


def _planned(sessions: tuple[SessionImages, ...]) -> list[PlannedSession]:
    known: set[str] = set()
    planned = []
    for session in sessions:
        new = {name for name, _ in session.pairs} - known
        known |= new
        planned.append(PlannedSession(session.pairs, len(new), len(session.train), len(session.holdout)))
    return planned


def _remarks(counts: list[Count], sessions: tuple[SessionImages, ...], images: ImageSet, evaluate: str) -> list[str]:
    used = {pair for session in sessions for pair in session.pairs}
    remarks = []
    if unused := [f"{c.class_name} in {c.domain}" for c in counts if c.train and (c.class_name, c.domain) not in used]:
        remarks.append(f"No session brings {some_of(unused, limit=5)}.")
    if evaluate == "test" and (untested := int(images.is_test.sum()) - len(sessions[-1].holdout)):
        remarks.append(f"{untested:,} test images are never used, since no session brings their class in their domain.")
    if len(sessions) == 1:
        remarks.append("With one session nothing is incremental. data.split = NC gives sessions of new classes.")
    return remarks

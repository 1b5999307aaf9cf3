"""What a reader of a run's figures should know about its images, and when the figures would mean nothing."""

from collections.abc import Collection, Iterator

import numpy as np

from dail_core.data.decoded import Decoded
from dail_core.data.holdout import Sides
from dail_core.data.images import NO_DOMAIN, ImageSet, Integers, Pair
from dail_core.data.names import some_of
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings


def notes_on_source(decoded: Decoded, sides: Sides, settings: DataSettings, evaluate: str) -> Iterator[str]:
    images = sides.images
    yield from decoded.notes
    if held := int(images.is_test.sum() - decoded.images.is_test.sum()):
        yield f"{held:,} images are held out as a test part (data.test_share = {settings.test_share})."
    if idle := int((~images.is_train & ~images.is_test & ~sides.held).sum()):
        yield f'{idle:,} validation images are not trained on. evaluate = "validation" scores on them.'
    if sides.left_out:
        yield f"{sides.left_out:,} training images are left out, since the same images are held out."
    if strays := _strays(sides):
        yield f"{sum(strays.values()):,} {evaluate} images are never used, since {_nothing_trains(strays)}."
    tested = {name for name, _ in images.rows_by_pair(sides.held)}
    if untested := dict.fromkeys(name for name, _ in images.rows_by_pair(sides.train) if name not in tested):
        yield f"There are no {evaluate} images of {some_of(list(untested), limit=5)}."


def notes_on_split(trainable: Collection[Pair], used: Collection[Pair], sessions: int) -> Iterator[str]:
    if unused := [pair for pair in trainable if pair not in used]:
        yield f"No session brings {_some_pairs(unused)}."
    if sessions == 1:
        yield "With one session nothing is incremental. data.split = NC gives sessions of new classes."


def check_sides(sides: Sides, evaluate: str) -> None:
    images, held = sides.images, int(sides.held.sum())
    given = sides.held & ~images.is_train
    if 2 * (copied := int(given[np.array(list(sides.copies), dtype=np.int64)].sum())) > held:
        raise BadInput(
            f"{copied:,} of the {held:,} {evaluate} images are also training images, so the accuracy would mean "
            f"nothing. Give other {evaluate} images, or none, so that dail holds some out. "
            "`dail data check` lists the copies."
        )
    if 2 * sum((strays := _strays(sides)).values()) > held:
        raise BadInput(
            f"{sum(strays.values()):,} of the {held:,} {evaluate} images could not be used, since "
            f"{_nothing_trains(strays)}. Name the classes and domains alike in all parts."
        )


def check_classes(images: ImageSet, scored: Integers, evaluate: str) -> None:
    if len(labels := np.unique(images.labels[scored])) == 1:
        raise BadInput(
            f"Only the class {images.class_names[labels[0]]!r} has both training and {evaluate} images, "
            "so the accuracy would mean nothing. Give each class a folder of its own, or name the column of classes "
            "in data.class_column."
        )


def _strays(sides: Sides) -> dict[Pair, int]:
    """The held-out images of pairs that have no training images."""
    trained = set(sides.images.rows_by_pair(sides.train))
    trained |= {(name, NO_DOMAIN) for name, _ in trained}
    return {pair: len(rows) for pair, rows in sides.images.rows_by_pair(sides.held).items() if pair not in trained}


def _nothing_trains(pairs: Collection[Pair]) -> str:
    return f"there are no training images of {_some_pairs(pairs)}"


def _some_pairs(pairs: Collection[Pair]) -> str:
    return some_of([name if domain == NO_DOMAIN else f"{name} in {domain}" for name, domain in pairs], limit=5)

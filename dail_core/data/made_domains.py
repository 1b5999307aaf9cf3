"""Domains made from a source that has none, as in the MNIST protocols."""

from dataclasses import dataclass, replace
from types import EllipsisType
from typing import cast

import numpy as np
from PIL import Image

from dail_core.data.holdout import Sides
from dail_core.data.images import Integers, Pixels, content_id
from dail_core.data.splits import ordered_classes, shuffled
from dail_core.errors import BadInput
from dail_core.hashing import derive_seed
from dail_core.settings.data import DataSettings

MAX_ROWS = 20_000_000

_BLACK = -1
_ROWS_AT_ONCE = 256  # these stay in the processor's cache

Rows = int | slice | Integers


def with_made_domains(sides: Sides, settings: DataSettings) -> Sides:
    """They come after the hold-out is chosen, so an image is on the same side in all of them."""
    if settings.variants is None and settings.classes_per_domain is None:
        return sides
    if len(sides.images.domain_names) > 1 or (settings.variants and settings.classes_per_domain):
        raise BadInput(
            "data.variants and data.classes_per_domain each make the domains, so they need a source with one domain, "
            "and exclude each other. Leave one unset, or give such a source."
        )
    return (
        _folded(sides, settings.classes_per_domain, settings)
        if settings.classes_per_domain
        else _varied(sides, settings)
    )


def _folded(sides: Sides, size: int, settings: DataSettings) -> Sides:
    """Each run of `size` classes becomes a domain, and a class's place in its run becomes its label."""
    images = sides.images
    order = ordered_classes(images.class_names, settings)
    if len(order) % size:
        raise BadInput(
            f"data.classes_per_domain = {size} does not divide the {len(order)} classes. Choose one that does."
        )
    places = {name: place for place, name in enumerate(order)}
    domains, labels = np.divmod(np.array([places[name] for name in images.class_names])[images.labels], size)
    images = replace(
        images,
        labels=labels,
        domains=domains,
        class_names=tuple(f"place {place + 1}" for place in range(size)),
        domain_names=tuple("+".join(order[start : start + size]) for start in range(0, len(order), size)),
    )
    return replace(sides, images=images, arrivals=domains)


def _varied(sides: Sides, settings: DataSettings) -> Sides:
    images, count = sides.images, settings.variant_count
    if images.vector_width:
        raise BadInput("data.variants moves pixels, but data.source holds feature vectors. Leave it unset.")
    if count * len(images.ids) > MAX_ROWS:
        raise BadInput(f"data.variant_count = {count} gives more than the limit of {MAX_ROWS:,} images. Lower it.")
    draw = _permutation if settings.variants == "permuted" else _rotation
    drawn = [draw(settings.image_size, number, settings.order_seed) for number in range(1, count + 1)]
    maps = np.stack([places for _, places in drawn])
    domains = np.arange(count).repeat(len(images.ids))
    images = replace(
        images,
        pixels=cast(Pixels, _Rearranged(images.pixels, maps)),
        ids=np.concatenate([images.ids ^ content_id(places.tobytes()) for places in maps]),
        labels=np.tile(images.labels, count),
        domains=domains,
        is_test=np.tile(images.is_test, count),
        is_validation=np.tile(~images.is_train & ~images.is_test, count),
        domain_names=tuple(name for name, _ in drawn),
    )
    train, held = np.tile(sides.train, count), np.tile(sides.held, count)
    return replace(sides, images=images, train=train, held=held, arrivals=domains)


def _permutation(side: int, number: int, seed: int) -> tuple[str, Integers]:
    places = shuffled(range(side * side), derive_seed(seed, "permutation", number))
    return f"permutation {number}", np.array(places, dtype=np.int64)


def _rotation(side: int, number: int, seed: int) -> tuple[str, Integers]:
    """Anticlockwise by up to 180°, each pixel taking the value of the nearest one."""
    degrees = derive_seed(seed, "rotation", number) % 1800 / 10
    places = Image.fromarray(np.arange(side * side, dtype=np.int32).reshape(side, side))
    turned = places.rotate(degrees, Image.Resampling.NEAREST, fillcolor=_BLACK)
    return f"rotation {number} by {degrees}", np.asarray(turned, dtype=np.int64).ravel()


@dataclass(frozen=True)
class _Rearranged:
    """Stands in for the array of all images under each map in turn, and makes only the rows that are asked for."""

    originals: Pixels
    maps: Integers
    """For each variant and pixel, the place in the original that it shows."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.originals.shape[1:]

    def __len__(self) -> int:
        return len(self.maps) * len(self.originals)

    def __getitem__(self, index: Rows | tuple[Rows, EllipsisType, slice]) -> Pixels:
        """Takes rows, and perhaps a slice of the channels."""
        chosen, _, channels = index if isinstance(index, tuple) else (index, ..., slice(None))
        rows = np.asarray(range(len(self))[chosen] if isinstance(chosen, int | slice) else chosen, dtype=np.int64)
        variants, originals = np.divmod(rows.ravel(), len(self.originals))
        maps = 3 * self.maps[:, :, None] + np.arange(3)[channels]
        made = np.empty((rows.size, maps[0].size), np.uint8)
        for variant in np.unique(variants):
            its, places = np.flatnonzero(variants == variant), maps[variant].ravel()
            for part in np.array_split(its, -(-len(its) // _ROWS_AT_ONCE)):
                made[part] = self.originals[originals[part]].reshape(len(part), -1).take(places, axis=1) * (places >= 0)
        return made.reshape(*rows.shape, *self.shape[1:3], maps.shape[2])

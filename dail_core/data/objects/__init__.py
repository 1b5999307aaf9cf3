"""Data that is given as a Python object. It is written once to a Parquet file, and from there on is like any other."""

import os
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from dail_core.errors import BadInput

if TYPE_CHECKING:
    from dail_core.data.listing import Listing

Data = Any
"""A path, (inputs, labels), (inputs, labels, domains), a data set, a table, or a mapping from parts to any of those."""


def is_in_memory(data: Data) -> bool:
    """As opposed to a path, or several."""
    is_flat = isinstance(data, Collection) and not isinstance(data, Mapping) and getattr(data, "ndim", 1) == 1
    several = is_flat and all(isinstance(item, str | os.PathLike) for item in data)
    return not (several or isinstance(data, str | os.PathLike) or hasattr(data, "__next__"))


def as_source(data: Data) -> str:
    """A value for data.source."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    from dail_core.data.objects.writing import written

    return str(written(data))


def unlabelled(data: Data) -> "Listing":
    """Inputs to classify, each named by its row. Any labels beside them are passed over."""
    from dail_core.data.listing import Entry, Listing
    from dail_core.data.objects.batches import batches_of
    from dail_core.data.objects.contents import contents_of

    shape = tuple(getattr(data, "shape", ()))
    if len(shape) == 3 and (shape[0] == 3 or shape[2] in (1, 3, 4)):
        raise BadInput(
            f"An array of the shape {shape} may be one image. Give it as [image], or grey images as list(images)."
        )
    if isinstance(data, tuple) and all(getattr(item, "ndim", 0) == 3 for item in data):  # images, without labels
        data = list(data)
    contents = [content for batch in batches_of(data) for content in contents_of(batch)]
    return Listing([Entry(str(row), "") for row in range(len(contents))], contents)

"""Inputs in memory as a source holds them: the bytes of image files, or feature vectors."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image, ImageOps

from dail_core.data.objects.batches import Batch, plain
from dail_core.data.vectors import checked_vectors
from dail_core.errors import BadInput
from dail_core.user_paths import user_path

_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.02
"""Resizing leaves some values this far outside 0 to 1."""
_SHAPES = "An image is (height, width), with 1, 3 or 4 channels first or last, and a feature vector has one axis."


def contents_of(batch: Batch) -> list[bytes] | NDArray[np.float32]:
    rows = batch.inputs
    if isinstance(rows, pa.Array):
        if (kind := getattr(rows.type, "value_type", None)) and not pa.types.is_nested(kind) and rows.type.num_fields:
            return checked_vectors(rows, batch.row_name)
        rows = rows.to_pylist()
    if getattr(rows, "ndim", 1) == 1 or rows.dtype == object:
        rows = [_as_array(plain(row), batch.row_name(place)) for place, row in enumerate(rows)]
    if getattr(rows[0], "ndim", 0) == 1:
        return checked_vectors(rows, batch.row_name)
    return [_image_file(row, batch.row_name(place)) for place, row in enumerate(rows)]


def _as_array(row: Any, name: str) -> Any:
    if not isinstance(row, list | tuple | np.ndarray) or getattr(row, "dtype", object) != np.dtype(object):
        return row
    try:
        return np.array([*row])
    except ValueError:
        raise BadInput(f"{name} is a list of unequal lists. {_SHAPES}") from None


def _image_file(image: Any, name: str) -> bytes:
    if isinstance(image, Mapping):  # as Hugging Face stores one
        image = image.get("bytes") or image.get("path")
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        try:
            return user_path(image).read_bytes()
        except (OSError, ValueError):
            raise BadInput(
                f"{name} is {str(image)[:200]!r}, which is no file that can be read. Give an image's path. "
                "Text and sound need turning into feature vectors first."
            ) from None
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        if upright.has_transparency_data or not upright.mode.startswith(("I", "F")):
            return _of_pixels(np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB")))
        return _saved(upright)
    if not isinstance(image, np.ndarray):
        raise BadInput(f"{name} is {str(image)[:50]}, which is neither an image nor a feature vector. {_SHAPES}")
    return _of_pixels(_as_integers(_channels_last(image, name), name))


def _channels_last(image: NDArray[Any], name: str) -> NDArray[Any]:
    if image.ndim == 3 and image.shape[2] not in _CHANNELS and image.shape[0] in _CHANNELS:
        image = image.transpose(1, 2, 0)
    if not image.size or image.ndim not in (2, 3) or image.shape[2:] not in ((), *((count,) for count in _CHANNELS)):
        raise BadInput(f"{name} has the shape {image.shape}. {_SHAPES}")
    return image[:, :, 0] if image.shape[2:] == (1,) else image


def _as_integers(image: NDArray[Any], name: str) -> NDArray[Any]:
    """The type alone says what white is, since one dark image cannot tell 0 to 1 from 0 to 255."""
    if image.dtype == np.uint8 or (image.dtype == np.uint16 and image.ndim == 2):
        return image
    if image.dtype.kind not in "biuf":
        raise BadInput(f"{name} holds values of the type {image.dtype}. Pixels are real numbers.")
    low, high, is_whole = float(image.min()), float(image.max()), image.dtype.kind in "iu"
    if not np.isfinite([low, high]).all():
        raise BadInput(f"{name} has pixels that are NaN or infinite. Fill them in, or remove the row.")
    if low < -_OVERSHOOT or high > (255 if is_whole else 1 + _OVERSHOOT):
        remedy = "Scale them" if is_whole else "Scale them, or make them uint8"
        raise BadInput(
            f"{name} has {image.dtype} pixels from {low:.4g} to {high:.4g}. Floats go from 0 to 1, and integers from "
            f"0 to 255. {'Leave Normalize out, since dail does that itself' if low < 0 and not is_whole else remedy}."
        )
    return (image if is_whole else np.rint(image.astype(np.float32).clip(0, 1) * 255)).astype(np.uint8)


def _of_pixels(pixels: NDArray[Any]) -> bytes:
    """Netpbm is the pixels as they are behind a header, so it costs next to nothing to write."""
    if pixels.dtype != np.uint8 or pixels.shape[2:] == (4,):
        return _saved(Image.fromarray(pixels))
    return b"P%d %d %d 255\n" % (5 if pixels.ndim == 2 else 6, pixels.shape[1], pixels.shape[0]) + pixels.tobytes()


def _saved(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "TIFF", compression="raw")
    return file.getvalue()

"""From an image file to a square of RGB pixels."""

import io

import numpy as np
from PIL import Image, ImageOps

from dail_core.data.images import Pixels
from dail_core.errors import BadInput


def decode(content: bytes, size: int, name: str) -> Pixels:
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    except (OSError, ValueError, SyntaxError):
        raise BadInput(f"{name} is not a readable image. Repair or remove it.") from None
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))

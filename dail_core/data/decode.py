"""From an image file to a square of RGB pixels, as a viewer shows it."""

import io
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple, cast

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from dail_core.data.archives import ZIP_ERRORS
from dail_core.data.depth import deep_values, to_eight_bits
from dail_core.data.images import PixelRange, Pixels, content_id
from dail_core.data.listing import Content, Listing
from dail_core.data.names import some_of
from dail_core.errors import BadInput
from dail_core.settings.data import Resize

MAX_PIXELS = 150_000_000
MAX_THREADS = 8
IMAGES_IN_A_TASK = 64

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
_MID_GREY = (128, 128, 128)
_START_OF_SCAN = b"\xff\xda"

pillow_heif.register_heif_opener()


class Picture(NamedTuple):
    pixels: Pixels
    origin: int
    """A digest that neither the size, the way of resizing nor the pixel range has a say in."""
    extremes: PixelRange | None
    """The least and the greatest value, if the image has more than 8 bits."""


def decode(content: bytes, size: int, name: str, resize: Resize = "stretch") -> Pixels:
    return _decode(content, size, name, resize, None).pixels


def _decode(content: bytes, size: int, name: str, resize: Resize, pixel_range: PixelRange | None) -> Picture:
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        # A JPEG decodes several times faster at a fraction of its size. So it is known by its scan, not its pixels.
        scan = None
        if image.format in ("JPEG", "MPO"):
            image.draft(None, (4 * size, 4 * size))
            scan = content[content.find(_START_OF_SCAN) :]
        return _picture(ImageOps.exif_transpose(image), size, resize, pixel_range, scan)
    except Image.DecompressionBombError:
        raise BadInput(f"{name} has more than the limit of {MAX_PIXELS:,} pixels. Scale it down.") from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders have no common error for a damaged file.
        raise BadInput(
            f"{name} is not a readable image. Repair or remove it, or convert it to one of {', '.join(FORMATS)}."
        ) from None


def decode_all(
    listing: Listing, size: int, resize: Resize, pixel_range: PixelRange | None = None
) -> Iterator[Picture | BadInput]:
    """Each image in turn, or why it cannot be read. Threads work ahead, since Pillow releases the interpreter."""

    def task(images: list[tuple[str, Content]]) -> list[Picture | BadInput]:
        return [_attempt(content, size, name, resize, pixel_range) for name, content in images]

    named = zip((entry.name for entry in listing.entries), listing.contents, strict=True)
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    ahead: deque[Future[list[Picture | BadInput]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while images := list(islice(named, IMAGES_IN_A_TASK)):
            if _are_tiny(images):
                while ahead:
                    yield from ahead.popleft().result()
                yield from task(images)
                continue
            ahead.append(pool.submit(task, images))
            if len(ahead) > threads:
                yield from ahead.popleft().result()
        for future in ahead:
            yield from future.result()


def _are_tiny(images: list[tuple[str, Content]]) -> bool:
    """Then nearly all the time goes to Python, and threads only get in each other's way."""
    return all(isinstance(it, np.ndarray) or (isinstance(it, bytes) and len(it) < 5000) for _, it in images)


def unreadable_error(problems: Sequence[str]) -> BadInput:
    listed = some_of(problems, "\n")
    return BadInput(listed if len(problems) == 1 else f"{len(problems):,} images cannot be read:\n{listed}")


def _attempt(
    content: Content, size: int, name: str, resize: Resize, pixel_range: PixelRange | None
) -> Picture | BadInput:
    try:
        if isinstance(content, np.ndarray) and content.ndim == 1:
            return Picture(cast(Pixels, content), content_id(content.tobytes()), None)
        if isinstance(content, np.ndarray):
            return _picture(Image.fromarray(content), size, resize, pixel_range)
        return _decode(content if isinstance(content, bytes) else content.read_bytes(), size, name, resize, pixel_range)
    except BadInput as problem:
        return problem.with_traceback(None)
    except (FileNotFoundError, KeyError):
        return BadInput(f"{name} does not exist. Correct the path, which is relative to the file that gives it.")
    except ZIP_ERRORS as error:
        return BadInput(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.")


def _picture(
    image: Image.Image, size: int, resize: Resize, pixel_range: PixelRange | None, scan: bytes | None = None
) -> Picture:
    if (values := deep_values(image)) is not None:
        pixels = _square(to_eight_bits(values, image.mode == "F", pixel_range).convert("RGB"), size, resize)
        return Picture(pixels, content_id(values.tobytes()), (float(values.min()), float(values.max())))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return Picture(_square(image, size, resize), content_id(scan or image.tobytes()), None)


def _square(image: Image.Image, size: int, resize: Resize) -> Pixels:
    if resize == "pad":
        scale = size / max(image.size)
        # ImageOps.pad would round the short side of a very thin image to nothing.
        width, height = (max(1, round(side * scale)) for side in image.size)
        square = Image.new("RGB", (size, size), _MID_GREY)
        square.paste(
            image.resize((width, height), Image.Resampling.BICUBIC), ((size - width) // 2, (size - height) // 2)
        )
        return np.asarray(square)
    if resize == "crop":
        return np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC))
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))

"""From an image file to a square of RGB pixels, as a viewer shows it."""

import io
import os
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np
from PIL import Image, ImageOps

from dail_core.data.images import Pixels
from dail_core.data.listing import Content, Listing
from dail_core.errors import BadInput
from dail_core.settings.data import Resize

MAX_PIXELS = 150_000_000
MAX_THREADS = 8
IMAGES_IN_A_TASK = 64

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")


def decode(content: bytes, size: int, name: str, resize: Resize = "stretch") -> Pixels:
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        # A JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (4 * size, 4 * size))
        return _square(_as_shown(ImageOps.exif_transpose(image)), size, resize)
    except Image.DecompressionBombError:
        raise BadInput(f"{name} has more than the limit of {MAX_PIXELS:,} pixels. Scale it down.") from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders have no common error for a damaged file.
        raise BadInput(
            f"{name} is not a readable image. Repair or remove it, or convert it to one of {', '.join(_FORMATS)}."
        ) from None


def decode_all(listing: Listing, size: int, resize: Resize) -> Iterator[Pixels | BadInput]:
    """Each image in turn, or why it cannot be read. Threads work ahead, since Pillow releases the interpreter."""

    def task(images: list[tuple[str, Content]]) -> list[Pixels | BadInput]:
        return [_attempt(content, size, name, resize) for name, content in images]

    named = zip((entry.name for entry in listing.entries), listing.contents, strict=True)
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    ahead: deque[Future[list[Pixels | BadInput]]] = deque()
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
    return all(isinstance(content, bytes | np.ndarray) and len(content) < 5000 for _, content in images)


def _attempt(content: Content, size: int, name: str, resize: Resize) -> Pixels | BadInput:
    try:
        if isinstance(content, np.ndarray):
            return _square(Image.fromarray(content).convert("RGB"), size, resize)
        return decode(content if isinstance(content, bytes) else content.read_bytes(), size, name, resize)
    except BadInput as problem:
        return problem.with_traceback(None)
    except FileNotFoundError:
        return BadInput(f"{name} does not exist. Correct the path, which is relative to the file that gives it.")
    except (OSError, UnicodeError, zipfile.BadZipFile, zlib.error) as error:
        return BadInput(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.")


def _as_shown(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        values = np.asarray(image, dtype=np.float32)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray(np.rint((values / white).clip(0, 1) * 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _square(image: Image.Image, size: int, resize: Resize) -> Pixels:
    if resize == "crop":
        return np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC))
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))

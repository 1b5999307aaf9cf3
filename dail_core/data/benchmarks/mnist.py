"""MNIST (LeCun, Cortes and Burges), and other sets in its IDX format, such as Fashion-MNIST."""

import gzip
import math
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dail_core.data.benchmarks.download import Download
from dail_core.data.images import Pixels
from dail_core.data.listing import Entry, Listing
from dail_core.data.names import Part
from dail_core.errors import BadInput
from dail_core.settings.data import DataSettings

_HOST = "https://ossci-datasets.s3.amazonaws.com/mnist"

DOWNLOADS = [
    Download(f"{_HOST}/train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    Download(f"{_HOST}/train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
    Download(f"{_HOST}/t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
    Download(f"{_HOST}/t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
]

MAX_IDX_BYTES = 2_000_000_000


def read(files: Sequence[Path], settings: DataSettings) -> Listing:
    parts: dict[Part, Sequence[Path]] = {"train": files[:2], "test": files[2:]}
    listings = []
    for part, paths in parts.items():
        images, labels = read_idx(*paths)
        entries = [Entry(f"image {row} of {paths[0].name}", str(n), part=part) for row, n in enumerate(labels.tolist())]
        listings.append(Listing(entries, images))
    return Listing.join(listings)


def read_idx(image_file: Path, label_file: Path) -> tuple[Pixels, Pixels]:
    images, labels = _array(image_file, 3), _array(label_file, 1)
    if len(images) != len(labels):
        raise BadInput(
            f"{image_file} has {len(images):,} images, but {label_file} has {len(labels):,} labels. "
            "Give the two files of one data set."
        )
    return images, labels


def _array(path: Path, dimensions: int) -> Pixels:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            kind, *shape = struct.unpack(f">{dimensions + 1}I", file.read(4 * (dimensions + 1)))
            if kind != 0x800 + dimensions:
                raise ValueError(f"it does not start as an IDX file of bytes in {dimensions} dimensions")
            if not 0 < (size := math.prod(shape)) <= MAX_IDX_BYTES:
                raise ValueError(f"it declares {size:,} bytes, and the limits are 1 and {MAX_IDX_BYTES:,}")
            content = bytearray()
            while len(content) <= size and (chunk := file.read(1 << 20)):
                content += chunk
            if len(content) != size:
                raise ValueError(f"it does not hold the {size:,} bytes that it declares")
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise BadInput(f"{path} is damaged: {error}. Put a whole copy in its place.") from None
    return np.frombuffer(content, np.uint8).reshape(shape)

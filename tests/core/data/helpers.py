"""Small image sets, made on the spot."""

import io
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from dail_core.data.check import check_data
from dail_core.data.stream import open_stream
from dail_core.settings.data import DataSettings


def noise(key, side=8):
    return np.random.default_rng(zlib.crc32(str(key).encode())).integers(0, 256, (side, side, 3), dtype=np.uint8)


def encoded(image, form="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, form, **options)
    return buffer.getvalue()


def save(path, key):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(noise(key)))


def make_folders(root, layout, domains=("art", "photo"), classes=("cat", "dog"), parts=None):
    """Returns a (path, class, domain, part) for each image, whose pixels do not depend on the layout."""
    rows = []
    for domain in domains:
        for name in classes:
            for part, count in (parts or {"train": 3, "test": 2}).items():
                for number in range(count):
                    path = f"{layout.format(domain=domain, name=name, part=part)}/{part}{number}.png"
                    save(root / path, (domain, name, part, number))
                    rows.append((path, name, domain, part))
    return rows


def write_parquet(path, keys, metadata=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    images = [{"bytes": encoded(noise(key)), "path": f"{key}.png"} for key in keys]
    pq.write_table(pa.table({"image": images} | columns, metadata=metadata), path)


def stream_of(source, evaluate="test", **settings):
    return open_stream(DataSettings(**{"source": str(source), "image_size": 8} | settings), evaluate)


def check_of(source, evaluate="test", **settings):
    return check_data(DataSettings(**{"source": str(source), "image_size": 8} | settings), evaluate)


def trained_rows(stream):
    return np.concatenate([session.train for session in stream.sessions])


def content(stream):
    """Each image's class, domain, part and pixels, in no particular order."""
    images = stream.images
    parts = np.where(images.is_train, "train", np.where(images.is_test, "test", "val"))
    return sorted(
        (images.class_names[label], images.domain_names[domain], str(part), pixels.tobytes())
        for label, domain, part, pixels in zip(images.labels, images.domains, parts, images.pixels, strict=True)
    )


def expected(rows):
    """The `content` of what `make_folders` wrote."""
    return sorted(
        (name, domain, part, noise((domain, name, part, int(path.removesuffix(".png")[-1]))).tobytes())
        for path, name, domain, part in rows
    )


def pairs_of(stream, rows):
    images = stream.images
    return {(images.class_names[images.labels[row]], images.domain_names[images.domains[row]]) for row in rows}

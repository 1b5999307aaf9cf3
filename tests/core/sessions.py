"""Sessions, batches and image sets made by hand, for the tests of heads, methods and memory."""

import io
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

from dail_core.config import resolve
from dail_core.session import Batch, Session
from dail_core.store.reader import Results

METHODS = ("replay", "ucir", "podnet", "geodl", "der", "meta_dr")


def make_session(incoming, memory=(), *, number=2, old_classes=0, stage="fit", settings=None):
    """From the labels of the incoming images and of the memory's. It holds only the settings of its stage."""
    labels = torch.tensor([*incoming, *memory])
    return Session(
        number=number,
        settings=resolve(settings or {}).for_stage(stage, number),
        classes=max(int(labels.max()) + 1, old_classes),
        old_classes=old_classes,
        labels=labels,
        is_exemplar=torch.arange(len(labels)) >= len(incoming),
    )


def whole_batch(session, **given):
    nothing = torch.empty(len(session.labels), 0)
    batch = Batch(nothing, session.labels, session.is_exemplar, torch.zeros_like(session.labels), nothing, nothing)
    return batch._replace(**given)


def unit(vector):
    values = [float(value) for value in vector]
    length = math.sqrt(sum(value**2 for value in values))
    return [value / length for value in values]


def cosine(first, second):
    return sum(a * b for a, b in zip(unit(first), unit(second), strict=True))


def softmax(values):
    return [math.exp(value) / sum(map(math.exp, values)) for value in values]


def write_patterns(folder, classes=4, domains=3, train=12, test=6):
    """8-pixel images that a small network learns in a few steps: each (class, domain) pair is a pattern of its own.

    `train` is the count for each pair, or a list with one for each class.
    """
    random = np.random.default_rng(0)
    for domain in range(domains):
        patterns = random.integers(2, size=(classes, 4, 4)).repeat(2, axis=1).repeat(2, axis=2)
        tint = random.uniform(120, 220, size=3)
        (folder / f"domain{domain}").mkdir(parents=True)
        for part, counts in (("train", train), ("test", test)):
            rows = []
            for label in np.arange(classes).repeat(counts):
                pixels = patterns[label, ..., None] * tint + random.uniform(0, 35, size=(8, 8, 3))
                Image.fromarray(pixels.astype(np.uint8)).save(encoded := io.BytesIO(), "PNG")
                rows.append({"image": {"bytes": encoded.getvalue(), "path": f"{len(rows)}.png"}, "label": f"c{label}"})
            pq.write_table(pa.Table.from_pylist(rows), folder / f"domain{domain}" / f"{part}.parquet")
    return {"data.source": str(folder), "data.image_size": 8}


def stored(store, table, run):
    return Results(store).table(table, [run.run_id]).to_pylist()

"""Sessions, batches and image sets made by hand, for the tests of heads, methods and memory."""

import math

import torch

from dail_core.config import resolve
from dail_core.config.defaults import on_split
from dail_core.registry.built_in import built_in
from dail_core.registry.loading import part_class
from dail_core.session import Batch, Session
from dail_core.store.reader import Results

PAPERS_METHODS = ("replay", "ucir", "podnet", "geodl", "der", "meta_dr")
# Every built-in method that trains a network, with and without the mixture where it takes one.
TRAINED = {
    f"{name}{'+mixture' * mixture}": {"method.name": name, "mixture.enabled": mixture}
    for name, method in built_in("method").items()
    for mixture in (False, True)
    if method.trains_network and not (mixture and method.refuses_mixture)
}


def make_session(incoming, memory=(), *, number=2, old_classes=0, stage="fit", settings=None, arrivals=None):
    """From the labels of the incoming images and of the memory's. It holds only the settings of its stage."""
    labels = torch.tensor([*incoming, *memory])
    return Session(
        number=number,
        settings=on_split(resolve(settings or {}), []).for_stage(stage, number),
        classes=max(int(labels.max()) + 1, old_classes),
        old_classes=old_classes,
        labels=labels,
        is_exemplar=torch.arange(len(labels)) >= len(incoming),
        arrivals=torch.tensor(arrivals or [number] * len(incoming) + [1] * len(memory)),
    )


def make_part(role, session):
    """The class that the session's settings name, with their values."""
    return part_class(role, session.settings.parts[role], session.settings.declared)


def whole_batch(session, **given):
    nothing = torch.empty(len(session.labels), 0)
    known = session.labels, session.is_exemplar, torch.zeros_like(session.labels)
    batch = Batch(nothing, *known, nothing, nothing, nothing, torch.arange(len(nothing)))
    return batch._replace(**given)


def unit(vector):
    values = [float(value) for value in vector]
    length = math.sqrt(sum(value**2 for value in values))
    return [value / length for value in values]


def cosine(first, second):
    return sum(a * b for a, b in zip(unit(first), unit(second), strict=True))


def softmax(values):
    return [math.exp(value) / sum(map(math.exp, values)) for value in values]


def stored(store, table, run):
    return Results(store).table(table, [run.run_id]).to_pylist()

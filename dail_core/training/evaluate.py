"""A session's results on the held-out images. This is where domain labels are read."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core import flops
from dail_core.calibration import temperature
from dail_core.data.images import Integers
from dail_core.errors import Diverged
from dail_core.heads.base import Head
from dail_core.heads.components import ComponentHead
from dail_core.metrics import accuracies, domain_agreement
from dail_core.store.stages import Row
from dail_core.training.exemplars import Exemplars
from dail_core.training.session_data import SessionData

IMAGES_AT_ONCE = 2048
EMBEDDED_IMAGES = 400
EMBEDDED_AXES = 24


@torch.no_grad()
def evaluate(data: SessionData, head: Head, features: Tensor, memory: Exemplars) -> dict[str, list[Row]]:
    held, incoming = data.rows.holdout, data.rows.train
    labels, domains = data.labels_of(held), data.domains_of(held)
    truth = torch.from_numpy(labels).to(data.device)
    with flops.watched():
        scores = torch.cat([head.scores(part) for part in features.split(IMAGES_AT_ONCE)])
        components = _own_components(head, features, truth).cpu().numpy()
    if not scores.amax(dim=1).isfinite().all():
        raise Diverged(f"The model's scores are not finite after session {data.stage.session}. Lower train.lr.")
    is_right = scores.argmax(dim=1).cpu().numpy() == labels

    counts = {
        "train_images": _count_pairs(data.labels_of(incoming), data.domains_of(incoming)),
        "test_images": _count_pairs(labels, domains),
        "correct": _count_pairs(labels[is_right], domains[is_right]),
        "exemplars": _count_pairs(memory.labels, memory.domains),
    }
    cells = [
        {"class": data.classes[label], "domain": data.domains[domain]}
        | {column: count[label, domain] for column, count in counts.items()}
        for label, domain in sorted(set().union(*counts.values()))
    ]
    session: Row = {
        **accuracies(cells),
        **(domain_agreement(labels, components, domains) if head.has_components else {}),
        **_lenient_accuracies(scores, truth, data.first_sessions),
        "temperature": temperature(scores.float().cpu().numpy(), labels),
        "classes": len(data.classes),
        "components_per_class": head.components_per_class(),
        "exemplars": len(memory.ids),
    }
    # Ids are digests, so the lowest are a random sample that stays much the same from session to session.
    sample = np.argsort(data.images.ids[held], kind="stable")[:EMBEDDED_IMAGES]
    embeddings = [
        {
            "class": data.classes[labels[place]],
            "domain": data.domains[domains[place]],
            "component": int(components[place]),
            "vector": vector,
        }
        for place, vector in zip(sample, _principal_coordinates(features[sample]), strict=True)
    ]
    return {"sessions": [session], "cells": cells, "embeddings": embeddings}


def _own_components(head: Head, features: Tensor, labels: Tensor) -> Tensor:
    if isinstance(head, ComponentHead) and head.is_closed_form:  # it has many, so the other classes' are skipped
        return head.nearest(features, labels, head.alive[labels])
    parts = zip(features.split(IMAGES_AT_ONCE), labels.split(IMAGES_AT_ONCE), strict=True)
    return torch.cat([head.nearest_components(*part) for part in parts])


def _lenient_accuracies(scores: Tensor, labels: Tensor, first_sessions: tuple[int, ...]) -> Row:
    """With five guesses, and among only the classes that first came in the same session as the true one."""
    tasks = torch.tensor(first_sessions, device=scores.device)
    in_top_five = (scores.topk(min(5, scores.shape[1]), dim=1).indices == labels[:, None]).any(dim=1)
    in_task = scores[:, : len(tasks)].masked_fill(tasks != tasks[labels, None], -torch.inf).argmax(dim=1) == labels
    shares = {"top5_accuracy": in_top_five, "task_accuracy": in_task}
    return {name: 100 * int(is_right.sum()) / len(labels) for name, is_right in shares.items()}


def _count_pairs(labels: Integers, domains: Integers) -> Counter[tuple[int, int]]:
    return Counter(zip(labels.tolist(), domains.tolist(), strict=True))


def _principal_coordinates(features: Tensor) -> list[list[float]]:
    units = F.normalize(features, dim=1).cpu()
    left, spread, _ = torch.pca_lowrank(units, q=min(EMBEDDED_AXES, *units.shape))
    return (left * spread).double().round(decimals=3).tolist()

"""A session's results on the held-out images. This is where domain labels are read."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.data.images import Integers
from dail_core.errors import Diverged
from dail_core.heads.base import Head
from dail_core.metrics import accuracies, domain_agreement
from dail_core.store.stages import Row
from dail_core.training.exemplars import Exemplars
from dail_core.training.workbench import Workbench

IMAGES_AT_ONCE = 4096
EMBEDDED_IMAGES = 400
EMBEDDED_AXES = 24


@torch.no_grad()
def evaluate(bench: Workbench, head: Head, features: Tensor, memory: Exemplars) -> dict[str, list[Row]]:
    held, incoming = bench.rows.holdout, bench.rows.train
    labels, domains = bench.labels_of(held), bench.domains_of(held)
    best = [head.scores(part).max(dim=1) for part in features.split(IMAGES_AT_ONCE)]
    if not all(part.values.isfinite().all() for part in best):
        raise Diverged(f"The model's scores are not finite after session {bench.session.number}. Lower train.lr.")
    is_right = torch.cat([part.indices for part in best]).cpu().numpy() == labels
    components = head.nearest_components(features, torch.from_numpy(labels).to(bench.device)).cpu().numpy()

    counts = {
        "train_images": _count_pairs(bench.labels_of(incoming), bench.domains_of(incoming)),
        "test_images": _count_pairs(labels, domains),
        "correct": _count_pairs(labels[is_right], domains[is_right]),
        "exemplars": _count_pairs(memory.labels, memory.domains),
    }
    cells = [
        {"class": bench.classes[label], "domain": bench.domains[domain]}
        | {column: count[label, domain] for column, count in counts.items()}
        for label, domain in sorted(set().union(*counts.values()))
    ]
    session: Row = {
        **accuracies(cells),
        **(domain_agreement(labels, components, domains) if bench.session.settings.mixture.enabled else {}),
        "classes": len(bench.classes),
        "components_per_class": head.components_per_class(),
        "exemplars": len(memory.ids),
    }
    # Ids are digests, so the lowest are a random sample that stays much the same from session to session.
    sample = np.argsort(bench.images.ids[held], kind="stable")[:EMBEDDED_IMAGES]
    embeddings = [
        {
            "class": bench.classes[labels[place]],
            "domain": bench.domains[domains[place]],
            "component": int(components[place]),
            "vector": vector,
        }
        for place, vector in zip(sample, _principal_coordinates(features[sample]), strict=True)
    ]
    return {"sessions": [session], "cells": cells, "embeddings": embeddings}


def _count_pairs(labels: Integers, domains: Integers) -> Counter[tuple[int, int]]:
    return Counter(zip(labels.tolist(), domains.tolist(), strict=True))


def _principal_coordinates(features: Tensor) -> list[list[float]]:
    units = F.normalize(features, dim=1).cpu()
    left, spread, _ = torch.pca_lowrank(units, q=min(EMBEDDED_AXES, *units.shape))
    return (left * spread).double().round(decimals=3).tolist()

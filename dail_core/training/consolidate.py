"""The second stage of a session: reduce the head, pick the memory, balance the head on it, and evaluate."""

from dataclasses import replace

import numpy as np
import torch

from dail_core.memory import select_exemplars
from dail_core.store.stages import Row
from dail_core.store.state import State
from dail_core.training.evaluate import evaluate
from dail_core.training.exemplars import Exemplars
from dail_core.training.features import stored_features
from dail_core.training.weights import save_module
from dail_core.training.workbench import Workbench


def consolidate(bench: Workbench) -> tuple[State, dict[str, list[Row]]]:
    assert bench.parent is not None
    session, incoming = bench.session, bench.rows.train
    extractors, head = bench.frozen_extractors(), bench.head()
    features = stored_features(extractors, bench.inputs)

    expanded = head.components_per_class()
    components, rows = head.reduce(session, features)

    arrivals = np.concatenate([np.full(len(incoming), session.number), bench.memory.arrivals])
    session.seed("memory")
    kept = select_exemplars(session, features, components, torch.from_numpy(arrivals))
    places = kept.numpy()
    memory = Exemplars(
        pixels=bench.inputs.pixels(places),
        ids=bench.inputs.ids[places],
        labels=session.labels[kept].cpu().numpy(),
        domains=np.concatenate([bench.domains_of(incoming), bench.memory.domains])[places],
        arrivals=arrivals[places],
        components=components[kept].cpu().numpy(),
    )

    session.seed("balance")
    head.balance(session, features[kept], session.labels[kept])
    bench.method.finish(head, features, kept.to(bench.device))

    rows = {table: [row | {"class": bench.classes[row["class"]]} for row in own] for table, own in rows.items()}
    rows |= evaluate(bench, head, stored_features(extractors, bench.holdout()), memory)
    rows["sessions"][0] |= {
        "expanded_components_per_class": expanded,
        "parameters": sum(network.parameter_count for network in extractors) + head.parameter_count(),
    }
    return replace(bench.parent, head=save_module(bench.files, head), memory=memory.save(bench.files)), rows

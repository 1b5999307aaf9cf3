"""The second stage of a session: reduce the head, pick the memory, balance the head on it, and evaluate."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from torch import Tensor

from dail_core import flops
from dail_core.heads.base import Head
from dail_core.methods.base import Method
from dail_core.session import Session
from dail_core.store.stages import Row
from dail_core.store.state import State
from dail_core.training.evaluate import evaluate
from dail_core.training.exemplars import Exemplars
from dail_core.training.features import StoredNetwork, side_by_side, stored_networks
from dail_core.training.inputs import FeatureInputs, Inputs
from dail_core.training.networks import Networks
from dail_core.training.session_data import SessionData, method_tensors
from dail_core.training.setup import Arithmetic
from dail_core.training.weights import save_module


def consolidate(data: SessionData, networks: Networks, arithmetic: Arithmetic) -> tuple[State, dict[str, list[Row]]]:
    parent, files = data.stage.parent, data.files
    assert parent is not None
    extractors, unchanged = stored_networks(networks, parent.extractors, arithmetic.dtype), parent.unchanged_networks
    widths = tuple(network.width for network in extractors)
    session = data.session(widths, sum(widths[:unchanged]))
    session.seed("consolidate")
    method: Method = networks.part("method")(session)
    head = networks.head(parent.head)
    read_out = networks.head(parent.read_out, "read_out") if "read_out" in networks.parts else None
    predictor = read_out or head

    def features_of(inputs: Inputs, new_images: int) -> Tensor:
        """A network that has not changed has seen all but the new images in earlier sessions."""
        flops.add(new_images * data.architecture.pretrained_flops)
        if isinstance(inputs, FeatureInputs) and not data.stage.settings.traits["trains_network"]:
            return inputs.features
        counts = (new_images if place < unchanged else len(inputs) for place in range(len(extractors)))
        return side_by_side([it.features(inputs, count) for it, count in zip(extractors, counts, strict=True)], inputs)

    features = features_of(data.inputs, len(data.rows.train))
    expanded = None if predictor.is_closed_form else head.components_per_class()
    with flops.watched():
        components, rows = head.reduce(session, features)
        components, rows = read_out.reduce(session, features) if read_out else (components, rows)

    session.seed("memory")
    if (kept := method.checked_exemplars()) is None:
        has_room = session.settings.memory.size > 0
        kept = networks.part("memory")().select(session, features, components) if has_room else components[:0]
    kept = kept.to(data.device)
    memory = _exemplars(data, session, kept, components)

    session.seed("balance")
    with flops.watched():
        head.balance(session, features, kept)
        method.finish(head, features, kept)

    state = replace(
        parent,
        head=save_module(files, head),
        read_out=save_module(files, read_out) if read_out else None,
        memory=memory.save(files),
        carried=data.save_carried(method_tensors(method, kept)),
        architecture=asdict(data.architecture),
    )
    rows = {table: [row | {"class": data.classes[row["class"]]} for row in own] for table, own in rows.items()}
    rows |= evaluate(data, predictor.eval(), features_of(data.holdout, data.new_holdout_count()), memory)
    rows["sessions"][0] |= {
        "expanded_components_per_class": expanded or max(1, len(rows.get("components", ())) / session.classes),
        "parameters": _parameter_count(extractors, predictor),
        "kept_bytes": sum(blob.size for blob in state.blobs if blob != state.memory),
    }
    return state, rows


def _exemplars(data: SessionData, session: Session, kept: Tensor, components: Tensor) -> Exemplars:
    places = kept.cpu().numpy()
    return Exemplars(
        pixels=data.inputs.pixels(places),
        ids=data.inputs.ids[places],
        labels=session.labels[kept].cpu().numpy(),
        domains=np.concatenate([data.domains_of(data.rows.train), data.memory.domains])[places],
        arrivals=session.arrivals[kept].cpu().numpy(),
        components=components[kept].cpu().numpy(),
    )


def _parameter_count(extractors: Sequence[StoredNetwork], head: Head) -> int:
    return sum(network.frozen.parameter_count for network in extractors) + head.parameter_count()

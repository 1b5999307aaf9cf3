"""The first stage of a session: grow the model, then train it on the incoming images and the memory."""

import functools
from dataclasses import asdict

from torch import Tensor

from dail_core.models.frozen import Frozen
from dail_core.models.model import Model
from dail_core.progress import Advance
from dail_core.store.stages import Row
from dail_core.store.state import State
from dail_core.training.batches import Batches
from dail_core.training.checkpoints import Checkpoints
from dail_core.training.features import run_over, stored_features
from dail_core.training.loop import optimise
from dail_core.training.process_group import ProcessGroup
from dail_core.training.weights import save_module
from dail_core.training.workbench import Workbench


def fit(
    bench: Workbench, workers: ProcessGroup, checkpoints: Checkpoints, advance: Advance
) -> tuple[State, dict[str, list[Row]]]:
    session, method, parent = bench.session, bench.method, bench.parent
    old = bench.frozen_extractors() if method.needs_old_extractors else []
    frozen = old if method.keeps_extractors else []

    session.seed("weights")
    extractor = bench.extractor(parent.extractors[-1] if parent else None)
    model = Model(extractor, bench.head(), sum(network.width for network in frozen), bench.dtype)
    frozen_features = functools.cache(lambda: stored_features(frozen, bench.inputs))

    def features() -> Tensor:
        return model.join(run_over(Frozen(extractor, bench.dtype), bench.inputs), frozen_features())

    model.head.grow(session, model.width)
    method.start(model, features)
    method.to(bench.device)

    batches = Batches(session, bench.inputs, old, method.summarise if method.needs_old_summary else None, workers)
    epochs = optimise(model, method, batches, features, checkpoints, advance)
    model.head.end_fit()

    state = State(
        extractors=(*(parent.extractors if parent and frozen else ()), save_module(bench.files, extractor)),
        head=save_module(bench.files, model.head),
        memory=parent.memory if parent else None,
        classes=bench.classes,
        domains=bench.domains,
        architecture=asdict(bench.architecture),
    )
    return state, {"epochs": epochs}

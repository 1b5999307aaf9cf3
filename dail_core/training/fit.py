"""The first stage of a session: grow the model, then train it on the incoming images and the memory."""

import functools
import time
from collections.abc import Iterator
from dataclasses import asdict

import torch
from torch import Tensor

from dail_core import flops
from dail_core.growth.base import Growth
from dail_core.methods.base import Method
from dail_core.models.frozen import Frozen
from dail_core.models.model import Model
from dail_core.optimisation.loop import Loop
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.store.stages import Row
from dail_core.store.state import State
from dail_core.training.batches import Batches, Teacher, batch_sizes
from dail_core.training.features import run_over, side_by_side, stored_networks
from dail_core.training.networks import Networks, save_extractor
from dail_core.training.session_data import SessionData, method_tensors
from dail_core.training.setup import Arithmetic
from dail_core.training.weights import save_module

FIRST_IMAGES = 1000


class Fit:
    """Making one grows the model. Then each of its phases is trained, and `finish` stores the result."""

    def __init__(self, data: SessionData, networks: Networks, arithmetic: Arithmetic, workers: ProcessGroup) -> None:
        self.data, self.arithmetic, self.workers, self.parent = data, arithmetic, workers, data.stage.parent
        self.session = session = data.session()
        session.seed("fit")
        self.method: Method = networks.part("method")(session)
        method, blobs = self.method, self.parent.extractors if self.parent else ()
        needs_old = method.needs_old_features or method.needs_old_summary or method.needs_old_logits
        is_joined = method.keeps_extractors and not method.trains_alone
        needs_old |= is_joined or networks.part("head").needs_old_features
        old = stored_networks(networks, blobs, arithmetic.dtype) if needs_old else []
        self.frozen = old if is_joined else []

        session.seed("weights")
        extractor = networks.extractor(networks.side_by_side(blobs)[-1] if blobs else ())
        if blobs and isinstance(extractor, Growth):
            extractor.grow()
        head = networks.head(self.parent.head if self.parent and method.trains_network else None)
        self.model = Model(networks.placed(extractor), head, sum(it.width for it in self.frozen), arithmetic.dtype)
        if not method.trains_network:
            return
        if not blobs:
            sample = torch.arange(0, len(data.inputs), -(-len(data.inputs) // FIRST_IMAGES), device=data.device)
            extractor.see_first_images(data.inputs.take(sample))
        teacher = Teacher(
            old,
            method.summarise if old and method.needs_old_summary else None,
            networks.head(self.parent.head).eval() if self.parent and method.needs_old_logits else None,
        )
        method.images = self.batches = Batches(session, data.inputs, networks.part("augmentation")(), teacher, workers)
        if not self.frozen and not self.batches.augment.changes_images:  # kept networks count when consolidating
            flops.add(len(data.rows.train) * sum(it.frozen.flops_an_image or 0 for it in old))
        head.grow(session, self.model.width)
        with flops.watched():
            method.start(self.model, self.features)
        method.to(data.device)

    def features(self) -> Tensor:
        """Of the session's images, without augmentation, under the current weights."""
        with flops.watched(False):
            own = run_over(Frozen(self.model.extractor, self.arithmetic.dtype), self.data.inputs)
            return self.model.join(own, self._frozen_features)

    @functools.cached_property
    def _frozen_features(self) -> Tensor:
        return side_by_side([network.features(self.data.inputs) for network in self.frozen], self.data.inputs)

    def phases(self) -> Iterator[Phase]:
        self.session.seed("phase", 0)
        phases = self.method.phases(self.model) if self.method.trains_network else ()
        for number, phase in enumerate([phases] if isinstance(phases, Phase) else phases, start=1):
            yield phase
            self.session.seed("phase", number)

    def loop(self, phase: Phase) -> Loop:
        scales_loss = self.arithmetic.dtype == torch.float16
        return Loop(self.session, phase, self.workers, scales_loss=scales_loss, graphs=self.arithmetic.graphs)

    def epoch(self, loop: Loop, epoch: int, earlier_epochs: int) -> tuple[Row, int]:
        """An E-step, then the M-steps. Returns the row of the `epochs` table, and the images trained."""
        started, head, workers, phase = time.perf_counter(), self.model.head, self.workers, loop.step.phase
        self.session.seed("E-step", earlier_epochs + epoch)
        self.batches.components.copy_(head.start_epoch(self.session, epoch, self.features))
        workers.follow_first([self.batches.components])
        places = torch.arange(len(self.data.inputs), device=self.data.device) if phase.places is None else phase.places
        sizes = batch_sizes(len(places), phase.optimisation.batch_size, workers.size)
        losses = loop.epoch(epoch, self.batches.epoch(earlier_epochs + epoch, places, sizes), sizes)
        workers.add_up(head.step_counts())
        workers.follow_first([*self.model.buffers(), *self.method.buffers()])
        row = {"epoch": earlier_epochs + epoch + 1, "seconds": time.perf_counter() - started}
        return row | losses | head.readings(), len(places)

    def tensors(self) -> dict[str, Tensor]:
        """All that steps change, but for the optimiser's own."""
        own = self.method.state_dict(prefix="method.")
        return self.model.state_dict(prefix="model.") | own | method_tensors(self.method)

    def finish(self) -> State:
        data, parent, method = self.data, self.parent, self.method
        if method.trains_network:
            self.model.head.end_fit()
            self.session.seed("after training")
            with flops.watched():
                method.after_training(self.model.eval())
        earlier = parent.extractors if parent else ()
        kept = earlier if method.keeps_extractors else ()
        extractors = (*kept, *save_extractor(data.files, self.model.extractor))
        return State(
            extractors=extractors,
            head=parent.head if parent and not method.trains_network else save_module(data.files, self.model.head),
            memory=parent.memory if parent else None,
            classes=data.classes,
            domains=data.domains,
            architecture=asdict(data.architecture),
            read_out=parent.read_out if parent else None,
            carried=data.save_carried(method_tensors(method)),
            first_sessions=data.first_sessions,
            unchanged_networks=len(kept) or int(extractors == earlier),
        )

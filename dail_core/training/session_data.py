"""A stage's images: the incoming ones, the memory and the hold-out, with their labels in the run's own numbering."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dail_core.data.images import Integers
from dail_core.errors import BadInput, DailError
from dail_core.methods.base import Method
from dail_core.models.architecture import Architecture
from dail_core.session import Session
from dail_core.stages.stage import Stage
from dail_core.store.blobs import Blob
from dail_core.store.files import Files
from dail_core.training.exemplars import Exemplars
from dail_core.training.feature_store import frozen_features
from dail_core.training.inputs import FeatureInputs, Inputs, VectorInputs
from dail_core.training.weights import load_tensors, prefixed, save_tensors, under

CARRIED, PER_IMAGE = "carried.", "per_image."


class SessionData:
    def __init__(self, stage: Stage, files: Files, architecture: Architecture) -> None:
        self.stage, self.files, self.architecture, parent = stage, files, architecture, stage.parent
        self.device = torch.device(stage.device)
        self.images, self.rows = stage.source.open()
        if not set(stage.data_digests) <= {self.rows.train_digest, self.rows.holdout_digest}:
            raise DailError(f"The images at {stage.source.settings.source} are not those that the run began with.")
        arriving, known = self.rows.train, parent.classes if parent else ()
        self.classes = _extended(known, self.images.class_names, self.images.labels[arriving])
        earlier = (parent.first_sessions or (1,) * len(known)) if parent else ()
        self.first_sessions = earlier + (stage.session,) * (len(self.classes) - len(known))
        # Held-out images may have a domain that no training image has.
        named = arriving if stage.kind == "fit" else np.concatenate([arriving, self.rows.holdout])
        self.domains = _extended(parent.domains if parent else (), self.images.domain_names, self.images.domains[named])
        self.memory = Exemplars.load(files, parent.memory if parent else None, architecture.exemplar_size)

    @cached_property
    def inputs(self) -> Inputs:
        """The incoming images, then the memory's."""
        return self._inputs(self.rows.train, self.memory)

    @cached_property
    def holdout(self) -> Inputs:
        return self._inputs(self.rows.holdout, Exemplars.load(self.files, None, self.architecture.exemplar_size))

    def new_holdout_count(self) -> int:
        """The held-out images of the pairs that this session brings."""
        pairs = self.images.labels * len(self.images.domain_names) + self.images.domains
        return int(np.isin(pairs[self.rows.holdout], pairs[self.rows.train]).sum())

    def labels_of(self, rows: Integers) -> Integers:
        return _places(self.images.class_names, self.classes)[self.images.labels[rows]]

    def domains_of(self, rows: Integers) -> Integers:
        return _places(self.images.domain_names, self.domains)[self.images.domains[rows]]

    def session(self, widths: tuple[int, ...] = (), unchanged_width: int = 0) -> Session:
        stage, incoming = self.stage, len(self.rows.train)
        labels = np.concatenate([self.labels_of(self.rows.train), self.memory.labels])
        arrivals = np.concatenate([np.full(incoming, stage.session), self.memory.arrivals])
        blob = stage.parent.carried if stage.parent else None
        kept = {name: it.to(self.device) for name, it in load_tensors(self.files, blob).items()} if blob else {}

        def for_all_images(rows: Tensor) -> Tensor:
            return torch.cat([rows.new_zeros(len(labels) - len(rows), *rows.shape[1:]), rows])

        return Session(
            number=stage.session,
            settings=stage.settings,
            classes=len(self.classes),
            old_classes=sum(first < stage.session for first in self.first_sessions),
            labels=torch.from_numpy(labels).to(self.device),
            is_exemplar=torch.arange(len(labels), device=self.device) >= incoming,
            arrivals=torch.from_numpy(arrivals).to(self.device),
            widths=widths,
            unchanged_width=unchanged_width,
            carried=under(CARRIED, kept),
            per_image={name: for_all_images(rows) for name, rows in under(PER_IMAGE, kept).items()},
        )

    def save_carried(self, tensors: dict[str, Tensor]) -> Blob | None:
        return save_tensors(self.files, tensors) if tensors else None

    def _inputs(self, rows: Integers, memory: Exemplars) -> Inputs:
        parts = [(self.images.pixels, rows), (memory.pixels, np.arange(len(memory.ids)))]
        ids = np.concatenate([self.images.ids[rows], memory.ids])
        inputs = Inputs(parts, ids, self.architecture, self.device)
        if not self.architecture.top:
            return inputs
        if self.architecture.vector_width:
            return VectorInputs(inputs)
        features = frozen_features(self.files, self.architecture, self.device, ids, self.images)
        return FeatureInputs(inputs, torch.from_numpy(features), self.architecture.exemplar_size)


def method_tensors(method: Method, places: Tensor | None = None) -> dict[str, Tensor]:
    """What a method keeps, with the rows of only the images at `places` if given."""
    for name, tensor in (method.carried | method.per_image).items():
        if not isinstance(tensor, Tensor):
            raise BadInput(f"{type(method).__name__} keeps a {type(tensor).__name__} under {name!r}. Keep a tensor.")
    for name, rows in method.per_image.items():
        if len(rows) != (images := len(method.session.labels)):
            raise BadInput(f"{type(method).__name__}.per_image[{name!r}] has {len(rows)} rows for {images} images.")
    per_image = {name: rows if places is None else rows[places] for name, rows in method.per_image.items()}
    return prefixed(CARRIED, method.carried) | prefixed(PER_IMAGE, per_image)


def _extended(known: tuple[str, ...], names: Sequence[str], arriving: Integers) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *(names[place] for place in np.unique(arriving).tolist())]))


def _places(names: Sequence[str], known: Sequence[str]) -> Integers:
    places = {name: place for place, name in enumerate(known)}
    return np.array([places.get(name, -1) for name in names], dtype=np.int64)

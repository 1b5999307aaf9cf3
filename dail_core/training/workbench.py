"""What both kinds of stage start from: the parent's state and the session's images, on the device."""

from collections.abc import Sequence

import numpy as np
import torch

from dail_core import plugins
from dail_core.data.images import Integers
from dail_core.errors import DailError
from dail_core.hashing import digest
from dail_core.heads.base import Head
from dail_core.heads.mixture import MixtureHead
from dail_core.methods.base import Method
from dail_core.models.architecture import Architecture
from dail_core.models.extractor import Extractor
from dail_core.models.frozen import Frozen
from dail_core.parts import built_in
from dail_core.session import Session
from dail_core.settings.method import MethodSettings
from dail_core.stages.stage import Stage
from dail_core.store.blobs import Blob
from dail_core.store.files import Files
from dail_core.training.exemplars import Exemplars
from dail_core.training.feature_store import FeatureStore
from dail_core.training.inputs import FeatureInputs, Inputs
from dail_core.training.pretrained import pretrained_network, with_weights
from dail_core.training.weights import load_module


class Workbench:
    def __init__(self, stage: Stage, files: Files) -> None:
        self.files, self.parent = files, stage.parent
        self.device = torch.device(stage.device)
        self.dtype: torch.dtype = getattr(torch, stage.precision)
        parent, settings = stage.parent, stage.settings

        self.images, self.rows = stage.source.open()
        if not set(stage.data_digests) <= {self.rows.train_digest, self.rows.holdout_digest}:
            raise DailError(f"The images at {stage.source.settings.source} are not those that the run began with.")
        arriving = self.rows.train
        self.classes = _extended(
            parent.classes if parent else (), self.images.class_names, self.images.labels[arriving]
        )
        # Held-out images may have a domain that no training image has.
        named = arriving if stage.kind == "fit" else np.concatenate([arriving, self.rows.holdout])
        self.domains = _extended(parent.domains if parent else (), self.images.domain_names, self.images.domains[named])

        method_type = _method_type(settings.method)
        head_type = MixtureHead if settings.mixture.enabled else method_type.head_type
        self.architecture = Architecture(**parent.architecture) if parent else Architecture.of(settings, head_type)
        if settings.model.is_pretrained and not parent:
            self.architecture = with_weights(self.architecture, settings.model, files, stage.device)
        if settings.model.plugin and not parent:
            # Kept to be read: a model needs this very text, and its author may go on editing the file.
            files.write(f"code/{self.architecture.code}.py", settings.model.plugin.source.encode())
        self.memory = Exemplars.load(files, parent.memory if parent else None, self.architecture.exemplar_size)
        self.inputs = self._inputs(arriving, self.memory)
        """The incoming images, then the memory's."""

        labels = np.concatenate([self.labels_of(arriving), self.memory.labels])
        self.session = Session(
            number=stage.session,
            settings=settings,
            classes=len(self.classes),
            old_classes=len(parent.classes) if parent else 0,
            labels=torch.from_numpy(labels).to(self.device),
            is_exemplar=torch.arange(len(labels), device=self.device) >= len(arriving),
        )
        self.session.seed(stage.kind)
        self.method = method_type(self.session)

    def labels_of(self, rows: Integers) -> Integers:
        return _places(self.images.class_names, self.classes)[self.images.labels[rows]]

    def domains_of(self, rows: Integers) -> Integers:
        return _places(self.images.domain_names, self.domains)[self.images.domains[rows]]

    def holdout(self) -> Inputs:
        return self._inputs(self.rows.holdout, Exemplars.load(self.files, None, self.architecture.exemplar_size))

    def head(self) -> Head:
        head = self.architecture.new_head()
        return (load_module(self.files, self.parent.head, head) if self.parent else head).to(self.device)

    def extractor(self, blob: Blob | None) -> Extractor:
        extractor: Extractor
        if not blob and self.architecture.pretrained and not self.architecture.top:
            extractor = pretrained_network(self.files, self.architecture)
        else:
            extractor = self.architecture.new_extractor(self.session.settings.model.plugin)
        if blob:
            load_module(self.files, blob, extractor)
        return extractor.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def frozen_extractors(self) -> list[Frozen]:
        blobs = self.parent.extractors if self.parent else ()
        return [
            Frozen(self.extractor(blob), self.dtype, digest(blob.digest, vars(self.architecture))) for blob in blobs
        ]

    def _inputs(self, rows: Integers, memory: Exemplars) -> Inputs:
        parts = [(self.images.pixels, rows), (memory.pixels, np.arange(len(memory.ids)))]
        ids = np.concatenate([self.images.ids[rows], memory.ids])
        inputs = Inputs(parts, ids, self.architecture, self.device, self.dtype)
        if not self.architecture.top:
            return inputs
        features = FeatureStore(self.files, self.architecture, self.device).features(ids, self.images)
        return FeatureInputs(inputs, torch.from_numpy(features), self.architecture.exemplar_size)


def _method_type(method: MethodSettings) -> type[Method]:
    if method.plugin:
        return plugins.load(method.plugin, Method, method.options)
    return built_in("methods", method.name, Method)


def _extended(known: tuple[str, ...], names: Sequence[str], arriving: Integers) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *(names[place] for place in np.unique(arriving))]))


def _places(names: Sequence[str], known: Sequence[str]) -> Integers:
    places = {name: place for place, name in enumerate(known)}
    return np.array([places.get(name, -1) for name in names], dtype=np.int64)

"""A stored model as one module, from pixels to scores."""

import os
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from dail_core.augmentations.base import as_floats
from dail_core.inference.checks import model_parts, stored_state
from dail_core.models.architecture import Architecture
from dail_core.store.reader import Results
from dail_core.store.state import State
from dail_core.training.networks import Networks
from dail_core.training.pretrained import pretrained_network
from dail_core.user_paths import user_path

OwnCode = str | os.PathLike[str] | type
"""A file with parts of the user's own, or such a class."""


class Classifier(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, networks: Networks, state: State, temperature: float | None) -> None:
        super().__init__()
        self.classes, self.temperature = state.classes, temperature
        self.architecture = architecture = networks.architecture
        self.register_buffer("mean", torch.tensor(architecture.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(3, 1, 1))
        self.frozen = pretrained_network(networks.files, architecture) if architecture.features else None
        self.extractors = nn.ModuleList(map(networks.extractor, networks.side_by_side(state.extractors)))
        self.head = networks.head(state.read_out, "read_out") if state.read_out else networks.head(state.head)
        self.has_components = self.head.has_components

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """From bytes as (images, size, size, 3): each class's score, and the best class's nearest component."""
        scores = self.head.scores(features := self.features(pixels))
        return scores, self.head.nearest_components(features, scores.argmax(dim=1))

    def features(self, pixels: Tensor) -> Tensor:
        inputs = pixels if self.architecture.vector_width else (as_floats(pixels) - self.mean) / self.std
        if self.frozen is not None:
            inputs = self.frozen(inputs).features
        return torch.cat([extractor(inputs).features for extractor in self.extractors], dim=1)

    def probabilities(self, features: Tensor, scores: Tensor) -> Tensor:
        """A run from before 0.3.0 has no temperature, but its head was trained on the softmax of its logits."""
        return (scores / self.temperature if self.temperature else self.head.logits(features)).softmax(dim=1)


def load_classifier(results: Results, run_id: str, model_file: OwnCode | Iterable[OwnCode] | None) -> Classifier:
    state = stored_state(results, run_id)
    given = [model_file] if isinstance(model_file, str | os.PathLike | type) else model_file or ()
    named = [it if isinstance(it, type) else str(user_path(it).absolute()) for it in given]
    architecture = Architecture.from_stored(state.architecture)
    parts = model_parts(results.files, architecture, named)
    row = results.run(run_id)
    networks = Networks(results.files, architecture, parts, row, torch.device("cpu"))
    with torch.random.fork_rng([]):
        return Classifier(networks, state, row.get("temperature")).eval().requires_grad_(False)

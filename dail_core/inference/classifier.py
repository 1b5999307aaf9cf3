"""A stored model as one module, from pixels to scores."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn

from dail_core.inference.checks import own_backbone, stored_state
from dail_core.models.architecture import Architecture
from dail_core.settings.pluggable import Plugin
from dail_core.store.files import Files
from dail_core.store.reader import Results
from dail_core.store.state import State
from dail_core.training.augment import as_floats
from dail_core.training.pretrained import pretrained_network
from dail_core.training.weights import load_module


class Classifier(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, files: Files, state: State, plugin: Plugin | None) -> None:
        super().__init__()
        self.classes = state.classes
        self.architecture = architecture = Architecture(**state.architecture)
        self.register_buffer("mean", torch.tensor(architecture.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(3, 1, 1))
        self.frozen = pretrained_network(files, architecture) if architecture.top else None
        self.extractors = nn.ModuleList(
            load_module(files, blob, architecture.new_extractor(plugin)) for blob in state.extractors
        )
        self.head = load_module(files, state.head, architecture.new_head())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """From bytes as (images, size, size, 3): each class's score, and the best class's nearest component."""
        inputs = (as_floats(pixels) - self.mean) / self.std
        if self.frozen is not None:
            inputs = self.frozen(inputs).features
        features = torch.cat([extractor(inputs).features for extractor in self.extractors], dim=1)
        scores = self.head.scores(features)
        return scores, self.head.nearest_components(features, scores.argmax(dim=1))


def load_classifier(results: Results, run_id: str, model_file: str | os.PathLike[str] | None) -> Classifier:
    state = stored_state(results, run_id)
    plugin = own_backbone(results.files, state, str(Path(model_file).expanduser().absolute()) if model_file else None)
    with torch.random.fork_rng([]):
        return Classifier(results.files, state, plugin).eval().requires_grad_(False)

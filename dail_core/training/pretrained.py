"""A pretrained network's weights, which a store downloads once and then keeps."""

import contextlib
import json
from dataclasses import replace
from importlib.metadata import version

import torch

from dail_core.code import code_digest
from dail_core.errors import DailError
from dail_core.hashing import digest
from dail_core.models.architecture import Architecture
from dail_core.models.pretrained import Recipe, TimmNetwork
from dail_core.settings.model import ModelSettings
from dail_core.store.blobs import Blob
from dail_core.store.files import Files
from dail_core.training.weights import load_module, save_module


def with_weights(architecture: Architecture, model: ModelSettings, files: Files, device: str) -> Architecture:
    weights, width = _kept_weights(files, architecture.recipe)
    architecture = replace(architecture, pretrained=vars(weights))
    if not model.frozen:
        return architecture
    preprocessing = architecture.timm, architecture.mean, architecture.std, code_digest("dail_core.models.pretrained")
    return replace(
        architecture,
        top=[width, model.hidden, model.width],
        features=f"features/{digest(weights.digest, preprocessing, device, version('timm'))}",
    )


def pretrained_network(files: Files, architecture: Architecture, *, frames: bool = True) -> TimmNetwork:
    assert architecture.pretrained is not None
    # Whether a stage has to build this must not change its random numbers.
    with torch.random.fork_rng([]):
        return load_module(files, Blob(**architecture.pretrained), TimmNetwork(architecture.recipe, frames=frames))


def _kept_weights(files: Files, recipe: Recipe) -> tuple[Blob, int]:
    """The weights, and the width of the network's features."""
    name = f"pretrained/{digest(recipe.name, recipe.arguments)}.json"
    with contextlib.suppress(FileNotFoundError, ValueError):
        kept = json.loads(files.read(name))
        if (weights := Blob(**kept["weights"])).is_in(files):
            return weights, kept["width"]
    try:
        network = TimmNetwork(recipe, download=True)
    except Exception as error:  # the hub's clients have no common error
        raise DailError(
            f"timm could not load {recipe.name} at size {recipe.input_size}: {error}\nThe first use in a store needs "
            "the Hugging Face hub, or HF_HOME set to a folder that holds the model."
        ) from None
    weights = save_module(files, network)
    files.write(name, json.dumps({"name": recipe.name, "weights": vars(weights), "width": network.width}).encode())
    return weights, network.width

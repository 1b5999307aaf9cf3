"""A pretrained network's weights, which a store downloads once and then keeps."""

import contextlib
import json
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import torch

from dail_core import flops
from dail_core.backbones.pretrained import Recipe, TimmNetwork
from dail_core.code import code_digest
from dail_core.config.timm_answers import remembered
from dail_core.errors import DailError, DamagedFile
from dail_core.hashing import digest
from dail_core.models.architecture import Architecture
from dail_core.models.catalogue import Card, look_up
from dail_core.settings import Settings
from dail_core.settings.model import TIMM
from dail_core.store.blobs import Blob
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.training.weights import load_module, save_module


def with_weights(architecture: Architecture, settings: Settings, files: Files, device: str) -> Architecture:
    model, card = settings.model, remembered(Card, look_up, settings.model.backbone.removeprefix(TIMM))
    recipe = remembered(Recipe, Recipe.of, card.name, model.input_size)
    kept = _kept_weights(files, recipe)
    architecture = replace(architecture, mean=card.mean, std=card.std, timm=vars(recipe), pretrained=kept["weights"])
    if not model.frozen:
        return architecture
    preprocessing = vars(recipe), card.mean, card.std, code_digest([Recipe.__module__])
    return replace(
        architecture,
        top=[kept["width"], *((model.hidden, model.width) if settings.traits["trains_network"] else ())],
        features=f"features/{digest(kept['weights']['digest'], preprocessing, device, version('timm'))}",
        pretrained_flops=kept["flops"],
    )


def pretrained_network(
    files: ReadOnlyFiles, architecture: Architecture, *, frames: bool = True, with_weights: bool = True
) -> TimmNetwork:
    assert architecture.pretrained is not None
    assert architecture.timm is not None
    # Whether a stage has to build this must not change its random numbers.
    with torch.random.fork_rng([]):
        network = TimmNetwork(Recipe(**architecture.timm), frames=frames)
    return load_module(files, Blob(**architecture.pretrained), network) if with_weights else network


def for_features_only(backbone: TimmNetwork) -> TimmNetwork:
    """A transformer that pools by its class token needs no other token after the last attention."""
    from timm.models.vision_transformer import Block, VisionTransformer

    network = backbone.network
    if type(network) is VisionTransformer and network.global_pool == "token" and type(network.blocks[-1]) is Block:
        for name in ("attn.proj", "mlp"):
            network.blocks[-1].get_submodule(name).register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    return backbone


def _kept_weights(files: Files, recipe: Recipe) -> dict[str, Any]:
    """The weights' blob, the width of the network's features, and what they cost."""
    name = f"pretrained/{digest(vars(recipe))}.json"
    if (kept := _read(files, name)) and kept.pop("checksum", None) == digest(kept):
        return kept
    # Another input size may have fetched the same weights.
    same_weights = f"pretrained/{digest(recipe.name, recipe.arguments)}.json"
    with torch.random.fork_rng([]):
        stored = _read(files, same_weights)
        network = load_module(files, Blob(**stored["weights"]), TimmNetwork(recipe)) if stored else _download(recipe)
    with flops.apart() as tally, flops.watched(), torch.no_grad():
        network.eval().network(torch.zeros(1, 3, recipe.input_size, recipe.input_size))
    kept = {
        "name": recipe.name,
        "weights": vars(save_module(files, network)),
        "width": network.width,
        "flops": tally.flops,
    }
    for record in (same_weights, name):
        files.write(record, json.dumps(kept | {"checksum": digest(kept)}).encode())
    return kept


def _read(files: Files, name: str) -> dict[str, Any] | None:
    with contextlib.suppress(FileNotFoundError, DamagedFile, KeyError, TypeError):
        kept: dict[str, Any] = files.read_checked(name, json.loads)
        if Blob(**kept["weights"]).is_in(files):
            return kept
    return None


def _download(recipe: Recipe) -> TimmNetwork:
    try:
        return TimmNetwork(recipe, download=True)
    except DailError:
        raise
    except Exception as error:  # whatever a damaged file or an unfit size raises
        raise DailError(f"timm could not load {recipe.name} at size {recipe.input_size}: {error}") from None

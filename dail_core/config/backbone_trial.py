"""Trying a user's own backbone on two blank images, so that a fault shows before any training."""

import functools
import json

import torch

from dail_core.errors import BadInput
from dail_core.models.extractor import Output
from dail_core.registry.loading import part_class
from dail_core.settings.parts import Part


@functools.lru_cache(maxsize=256)
def try_out(backbone: Part, values_as_json: str, image_size: int) -> None:
    name = backbone.name + (f" in {backbone.files[0].path}" if backbone.files else "")
    images = torch.zeros(2, 3, image_size, image_size).contiguous(memory_format=torch.channels_last)
    try:
        with torch.random.fork_rng([]), torch.no_grad():
            network = part_class("backbone", backbone, json.loads(values_as_json))(image_size)
            output = network.eval()(images)
    except Exception as error:
        raise BadInput(
            f"{name} fails when made as {backbone.name}({image_size}) and called on images of shape "
            f"{tuple(images.shape)}. {type(error).__name__}: {error}"
        ) from error
    if not isinstance(output, Output):
        raise BadInput(f"{name} returns a {type(output).__name__}. Return Output(features).")
    if output.features.shape != (2, width := getattr(network, "width", None)):
        raise BadInput(
            f"{name} gives two images features of shape {tuple(output.features.shape)}, but its width is {width}. "
            "Set width to the length of one image's features."
        )

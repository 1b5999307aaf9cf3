"""What both kinds of stage start from."""

from dataclasses import replace
from typing import NamedTuple

import torch

from dail_core.models.architecture import Architecture
from dail_core.registry.loading import plain_class
from dail_core.settings.parts import MODEL_ROLES
from dail_core.stages.stage import Stage
from dail_core.store.files import Files
from dail_core.training.networks import Networks
from dail_core.training.pretrained import with_weights
from dail_core.training.session_data import SessionData


class Arithmetic(NamedTuple):
    dtype: torch.dtype = torch.float32
    graphs: bool = False


def open_stage(stage: Stage, files: Files) -> tuple[SessionData, Networks]:
    settings, architecture = stage.settings, _architecture(stage, files)
    networks = Networks(files, architecture, settings.parts, settings.declared, torch.device(stage.device))
    return SessionData(stage, files, architecture), networks


def _architecture(stage: Stage, files: Files) -> Architecture:
    settings, parts = stage.settings, {role: it for role, it in stage.settings.parts.items() if role in MODEL_ROLES}
    images, names = stage.source.open()[0], (parts["backbone"].name, parts["head"].name)
    augmentation, data = plain_class(settings.parts["augmentation"]), settings.data
    if stage.parent:
        architecture = Architecture.from_stored(stage.parent.architecture)
    elif width := images.vector_width:
        layers = (settings.model.hidden, settings.model.width) if settings.traits["trains_network"] else ()
        architecture = Architecture(*names, image_size=1, mean=[0.0] * 3, std=[1.0] * 3, top=[width, *layers])
    else:
        architecture = Architecture(*names, data.image_size, [*augmentation.mean], [*augmentation.std], data.resize)
        if settings.model.is_pretrained:
            architecture = with_weights(architecture, settings, files, stage.device)
    if pixel_range := images.pixel_range:
        architecture = replace(architecture, pixel_range=list(pixel_range))
    own_code: dict[str, str] = {role: part.own_code for role, part in parts.items() if part.own_code}
    for role in (role for role in parts if own_code.get(role) != architecture.own_code.get(role)):
        # Kept to be read: a model needs this very text, and its author may go on editing the file.
        for place, file in enumerate(parts[role].files):
            files.write(f"code/{own_code[role]}{f'/{file.module}' if place else ''}.py", file.text.encode())
    named = {role: part.name for role, part in parts.items()}
    growth, read_out = named.get("growth"), named.get("read_out")
    if stage.kind == "fit" and architecture.read_out:  # it is carried through, and plays no part
        read_out, own_code = architecture.read_out, architecture.own_code | own_code
    channels = 1 if settings.declared.get("model.grey") and not augmentation.changes_images else 3
    return replace(architecture, growth=growth, read_out=read_out, own_code=own_code, channels=channels)

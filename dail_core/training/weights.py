"""Modules to and from blobs."""

from typing import TypeVar

import safetensors.torch
import torch
from torch import nn

from dail_core.store.blobs import Blob, read_blob, write_blob
from dail_core.store.files import Files

Module = TypeVar("Module", bound=nn.Module)


def save_module(files: Files, module: nn.Module) -> Blob:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}
    return write_blob(files, safetensors.torch.save(tensors))


def load_module(files: Files, blob: Blob, module: Module) -> Module:
    """Heads grow, so the module takes on the stored shapes as well as the values."""
    tensors = safetensors.torch.load(read_blob(files, blob))
    for name, tensor in module.state_dict(keep_vars=True).items():
        if tensor.shape != tensors[name].shape:
            tensor.data = torch.empty_like(tensors[name])
    module.load_state_dict(tensors)
    return module

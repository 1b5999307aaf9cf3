"""Modules to and from blobs."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from dail_core.heads.base import Head
from dail_core.store.blobs import Blob, read_blob, write_blob
from dail_core.store.files import Files, ReadOnlyFiles


def as_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, since safetensors refuses tensors that share memory.
    own = {
        name: it.detach().to("cpu", memory_format=torch.contiguous_format, copy=True) for name, it in tensors.items()
    }
    return safetensors.torch.save(own)


def save_tensors(files: Files, tensors: Mapping[str, Tensor]) -> Blob:
    return write_blob(files, as_bytes(tensors))


def load_tensors(files: ReadOnlyFiles, blob: Blob) -> dict[str, Tensor]:
    return safetensors.torch.load(read_blob(files, blob))


def save_module(files: Files, module: nn.Module) -> Blob:
    return save_tensors(files, module.state_dict())


def load_module[Module: nn.Module](files: ReadOnlyFiles, blob: Blob, module: Module) -> Module:
    return fill_module(module, load_tensors(files, blob))


def fill_module[Module: nn.Module](module: Module, tensors: dict[str, Tensor]) -> Module:
    """Heads grow, so the module takes on the tensors' shapes as well as their values."""
    tensors = module.from_stored(tensors) if isinstance(module, Head) else tensors
    for name, tensor in module.state_dict(keep_vars=True).items():
        if tensor.shape != tensors[name].shape:
            tensor.data = torch.empty_like(tensors[name], device=tensor.device)
    module.load_state_dict(tensors)
    return module


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}

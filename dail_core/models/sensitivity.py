"""How much each weight matters to single images, as EWC and its relatives measure it."""

import copy
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from dail_core.models.model import Model
from dail_core.session import Batch

MOST_GRADIENT_ENTRIES = 2**25

Objective = Callable[[Tensor, Tensor], Tensor]


def squared_gradients(model: Model, batch: Batch, objective: Objective) -> dict[str, Tensor]:
    """For each parameter, the sum over the images of the squared gradient of `objective(logits, labels)`.

    The objective gives a value for each image. The model has to be in evaluation mode.
    """
    weights = {f"model.{name}": weight.detach() for name, weight in model.named_parameters()}
    is_flat = all(weight.dim() <= 2 for weight in weights.values())
    arguments = _Logits(model), weights, batch, objective
    sums = (is_flat and _of_linear_layers(*arguments)) or _image_by_image(*arguments)
    return {name.removeprefix("model."): total for name, total in sums.items()}


def _image_by_image(logits: nn.Module, weights: dict[str, Tensor], batch: Batch, of: Objective) -> dict[str, Tensor]:
    def of_one_image(point: dict[str, Tensor], inputs: Tensor, old_features: Tensor, label: Tensor) -> Tensor:
        return of(functional_call(logits, point, (inputs[None], old_features[None])), label[None])[0]

    sums = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    at_once = max(1, MOST_GRADIENT_ENTRIES // sum(weight.numel() for weight in weights.values()))
    for images in zip(
        *(it.split(at_once) for it in (batch.inputs.float(), batch.old_features, batch.labels)), strict=True
    ):
        for name, gradients in vmap(grad(of_one_image), (None, 0, 0, 0))(weights, *images).items():
            sums[name] += gradients.square_().sum(dim=0)
    return sums


@torch.enable_grad()
def _of_linear_layers(logits: nn.Module, weights: dict[str, Tensor], batch: Batch, of: Objective) -> dict[str, Tensor]:
    """An image's gradient is an outer product there, so one pass does for all. Empty if a weight has another use."""
    with _LinearCalls(len(batch.labels)) as seen:
        values = functional_call(logits, weights, (batch.inputs.float(), batch.old_features))
    in_calls = Counter(id(it) for _, weight, bias, _ in seen.calls for it in (weight, bias))
    if not all(seen.uses[id(it)] == in_calls[id(it)] == 1 for it in weights.values()):
        return {}
    outputs = [output for *_, output in seen.calls]
    gradients = torch.autograd.grad(of(values, batch.labels).sum(), outputs, materialize_grads=True)
    sums: dict[int, Tensor] = {}
    for (inputs, weight, bias, _), gradient in zip(seen.calls, gradients, strict=True):
        sums |= {id(weight): gradient.square().T @ inputs.detach().square(), id(bias): gradient.square().sum(dim=0)}
    return {name: sums[id(weight)] for name, weight in weights.items()}


class _LinearCalls(TorchFunctionMode):
    """Counts each tensor's uses, and keeps the calls of `linear` on one vector for each image."""

    def __init__(self, images: int) -> None:
        self.images, self.uses = images, Counter[int]()
        self.calls: list[tuple[Tensor, Tensor, Tensor | None, Tensor]] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.uses.update(map(id, tree_leaves((args, kwargs))))
        result = function(*args, **kwargs or {})
        if function is not F.linear or kwargs or args[0].shape[:-1] != (self.images,):
            return result
        self.calls.append((args[0].clone(), args[1], args[2] if len(args) > 2 else None, result.requires_grad_()))
        return result.clone()  # what follows may work in place


class _Logits(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = copy.copy(model)
        self.model.dtype = torch.float32  # squares of small gradients would vanish in 16 bits

    def forward(self, inputs: Tensor, old_features: Tensor) -> Tensor:
        return self.model.head.logits(self.model(inputs, old_features).features)

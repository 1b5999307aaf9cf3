"""How much each weight matters to single images, as EWC and its relatives measure it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from dail_core.models.model import Model
from dail_core.session import Batch

MOST_GRADIENT_ENTRIES = 2**25


def squared_gradients(model: Model, batch: Batch, objective: Callable[[Tensor, Tensor], Tensor]) -> dict[str, Tensor]:
    """For each parameter, the sum over the images of the squared gradient of `objective(logits, labels)`.

    The objective gives a value for each image. The model has to be in evaluation mode.
    """
    weights = {f"model.{name}": weight.detach() for name, weight in model.named_parameters()}
    logits = _Logits(model)

    def of_one_image(point: dict[str, Tensor], inputs: Tensor, old_features: Tensor, label: Tensor) -> Tensor:
        return objective(functional_call(logits, point, (inputs[None], old_features[None])), label[None])[0]

    sums = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    at_once = max(1, MOST_GRADIENT_ENTRIES // sum(weight.numel() for weight in weights.values()))
    for images in zip(
        *(it.split(at_once) for it in (batch.inputs.float(), batch.old_features, batch.labels)), strict=True
    ):
        for name, gradients in vmap(grad(of_one_image), (None, 0, 0, 0))(weights, *images).items():
            sums[name] += gradients.square_().sum(dim=0)
    return {name.removeprefix("model."): total for name, total in sums.items()}


class _Logits(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = copy.copy(model)
        self.model.dtype = torch.float32  # squares of small gradients would vanish in 16 bits

    def forward(self, inputs: Tensor, old_features: Tensor) -> Tensor:
        return self.model.head.logits(self.model(inputs, old_features).features)

"""Meta-DR (Volpi, Larlus and Rogez, 2021): learn weights that survive a step on a randomised domain."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from dail_core.methods.base import Method
from dail_core.methods.transforms import TRANSFORM_SETS, random_domain
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import FIT


class MetaDr(Method):
    title = "Meta-DR"
    needs_images = True
    replayable = True
    # In 16 bits, the trial step is lost in the rounding of the weights.
    fixed_settings = {"train.precision": "float32"}

    inner_lr: Annotated[float, Field(ge=0), FIT] = 0.1
    """α, the size of the trial step on transformed images."""
    recall_weight: Annotated[float, Field(ge=0), FIT] = 1.0
    """The weight of the loss on plain images after the trial step."""
    adapt_weight: Annotated[float, Field(ge=0), FIT] = 1.0
    """The weight of the loss on transformed images after the trial step."""
    transforms: Annotated[Literal["colour", "rotation", "noise"], FIT] = "noise"
    """The transformation set. rotation adds turns to colour, and noise adds noise and blur to that."""
    second_order: Annotated[bool, FIT] = True
    """Differentiate through the trial step. false is the cheaper first-order approximation."""

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """The trial step is taken on the first half of the batch, and judged on the second."""
        mean, std = self.images.mean, self.images.std
        images = random_domain(batch.inputs * std + mean, TRANSFORM_SETS[self.transforms])
        inputs = ((images - mean) / std).to(batch.inputs.dtype).contiguous(memory_format=torch.channels_last)
        shifted = batch._replace(inputs=inputs)
        # The halves overlap rather than hand BatchNorm a single image.
        half = max(len(inputs) // 2, 2)
        first, second = slice(half), slice(min(half, len(inputs) - 2), None)

        classifier = _Classifier(model)
        weights = {name: weight for name, weight in classifier.named_parameters() if weight.requires_grad}
        # Only the loop's own pass may move BatchNorm's statistics.
        spare_buffers = {name: buffer.clone() for name, buffer in classifier.named_buffers()}

        def loss_at(point: dict[str, Tensor], source: Batch, rows: slice) -> Tensor:
            part = Batch(*(tensor[rows] for tensor in source))
            loss: Tensor = functional_call(classifier, point | spare_buffers, (part,))
            return loss

        with sdpa_kernel(SDPBackend.MATH):  # a transformer's fused attention has no second derivative
            trial_loss = loss_at({}, shifted, first)
        gradients = torch.autograd.grad(
            trial_loss, [*weights.values()], create_graph=self.second_order, materialize_grads=True
        )
        stepped = {
            name: weight.sub(gradient, alpha=self.inner_lr)
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
        }
        return {
            "recall": self.recall_weight * loss_at(stepped, batch, second),
            "adapt": self.adapt_weight * loss_at(stepped, shifted, second),
        }


class _Classifier(nn.Module):
    """From a batch to its classification loss, as a module, so that it can be called with other weights."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Tensor:
        features = self.model(batch.inputs, batch.old_features).features
        return next(iter(self.model.head.losses(features, batch).values()))

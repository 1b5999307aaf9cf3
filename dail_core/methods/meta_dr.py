"""Meta-DR (Volpi, Larlus and Rogez, 2021): learn weights that survive a step on a randomised domain."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from dail_core.heads.base import Features
from dail_core.methods.base import Method
from dail_core.methods.transforms import SETS, random_domain
from dail_core.models.architecture import Architecture
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch


class MetaDr(Method):
    replayable = True

    def start(self, model: Model, features: Features) -> None:
        architecture = Architecture.of(self.session.settings, type(model.head))
        self.mean, self.std = (
            torch.tensor(values, device=self.session.labels.device).view(3, 1, 1)
            for values in (architecture.mean, architecture.std)
        )

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """The trial step is taken on the first half of the batch, and judged on the second."""
        settings = self.session.settings.method
        images = random_domain(batch.inputs * self.std + self.mean, SETS[settings.transforms])
        inputs = ((images - self.mean) / self.std).to(batch.inputs.dtype).contiguous(memory_format=torch.channels_last)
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
            trial_loss, [*weights.values()], create_graph=settings.second_order, materialize_grads=True
        )
        stepped = {
            name: weight.sub(gradient, alpha=settings.inner_lr)
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
        }
        return {
            "recall": settings.recall_weight * loss_at(stepped, batch, second),
            "adapt": settings.adapt_weight * loss_at(stepped, shifted, second),
        }


class _Classifier(nn.Module):
    """From a batch to its classification loss, as a module, so that it can be called with other weights."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Tensor:
        features = self.model(batch.inputs, batch.old_features).features
        return next(iter(self.model.head.losses(features, batch).values()))

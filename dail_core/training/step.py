"""One optimisation step. It never waits for the device."""

import torch
from torch import Tensor, nn

from dail_core.methods.base import Method
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.train import TrainSettings
from dail_core.training.process_group import ProcessGroup


class Step:
    def __init__(self, model: Model, method: Method, train: TrainSettings, workers: ProcessGroup) -> None:
        self.model, self.method, self.clip_norm, self.workers = model, method, train.clip_norm, workers
        self.parameters = [p for p in (*model.parameters(), *method.parameters()) if p.requires_grad]
        device = self.parameters[0].device
        self.lr = torch.zeros((), device=device)
        """A tensor, so that a replayed CUDA graph sees it change."""
        self.optimiser = torch.optim.SGD(
            self.parameters, self.lr, momentum=train.momentum, weight_decay=train.weight_decay, fused=True
        )
        # Left to the optimiser, they would stay uninitialised if float16 overflowed in the first step.
        self.momenta = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, momentum in zip(self.parameters, self.momenta, strict=True):
            self.optimiser.state[parameter]["momentum_buffer"] = momentum
        self.scaler = torch.GradScaler(device.type, init_scale=2.0**10, enabled=model.dtype == torch.float16)
        self._names: list[str] = []
        self._sums = torch.empty(0)

    def __call__(self, batch: Batch, share: float) -> None:
        """`share` is how much of the whole batch this worker has."""
        self.optimiser.zero_grad()
        output = self.model(batch.inputs, batch.old_features)
        losses = self.model.head.losses(output.features, batch) | self.method.losses(self.model, output, batch)
        terms = torch.stack(list(losses.values()))
        self.scaler.scale(terms.sum() * share).backward()
        self.workers.add_up([parameter.grad for parameter in self.parameters if parameter.grad is not None])
        self.scaler.unscale_(self.optimiser)
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.clip_norm, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()

        if not self._names:
            self._names, self._sums = list(losses), torch.zeros_like(terms)
        self._sums.add_(terms.detach(), alpha=len(batch.labels))

    def take_loss_sums(self) -> dict[str, float]:
        """Each loss summed over the images since the last call."""
        self.workers.add_up([self._sums])
        sums = dict(zip(self._names, self._sums.tolist(), strict=True))
        self._sums.zero_()
        return sums

    def state(self) -> dict[str, Tensor]:
        """Views of everything that steps change."""
        return {
            **self.model.state_dict(prefix="model."),
            **self.method.state_dict(prefix="method."),
            **{f"momentum.{place}": momentum for place, momentum in enumerate(self.momenta)},
        }

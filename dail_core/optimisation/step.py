"""One optimisation step. It never waits for the device."""

from collections import Counter

import torch
from torch import Tensor, nn

from dail_core.optimisation.phase import Phase, check_losses
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.session import Batch


class Step:
    def __init__(self, phase: Phase, workers: ProcessGroup, *, scales_loss: bool, is_replayed: bool) -> None:
        self.phase, self.workers = phase, workers
        self.parameters = [parameter for parameter in phase.parameters if parameter.requires_grad]
        device = self.parameters[0].device
        self.optimiser = phase.make_optimiser(self.parameters, phase.optimisation)
        self.scaler = torch.GradScaler(device.type, init_scale=2.0**10, enabled=scales_loss)
        self._full_rates = [float(group["lr"]) for group in self.optimiser.param_groups]
        self._share_of_lr: float | None = None
        if is_replayed:  # a graph sees a change only in a tensor
            for group in self.optimiser.param_groups:
                group["lr"] = torch.zeros((), device=device)
        self._make_state()
        self._sums: dict[tuple[str, ...], Tensor] = {}
        """By the names of a step's terms, which may differ between steps."""

    def set_lr(self, share: float) -> None:
        if share != self._share_of_lr:
            self._share_of_lr = share
            for group, rate in zip(self.optimiser.param_groups, self._full_rates, strict=True):
                group["lr"] = group["lr"].fill_(share * rate) if isinstance(group["lr"], Tensor) else share * rate

    def __call__(self, batch: Batch, share: float) -> None:
        """`share` is how much of the whole batch this worker has."""
        for parameter in self.parameters:
            parameter.grad = None
        losses = self.phase.losses(batch)
        if (names := tuple(losses)) not in self._sums:
            check_losses(losses)
        terms = torch.stack(list(losses.values()))
        self.scaler.scale(terms.sum() if share == 1 else terms.sum() * share).backward()
        self.workers.add_up([parameter.grad for parameter in self.parameters if parameter.grad is not None])
        self.scaler.unscale_(self.optimiser)
        if clip_norm := self.phase.optimisation.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, clip_norm, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        with torch.no_grad():
            self.phase.after_step()

        if names not in self._sums:
            self._sums[names] = torch.zeros_like(terms)
        self._sums[names].add_(terms.detach(), alpha=len(batch.labels))

    def take_loss_sums(self) -> dict[str, float]:
        """Each loss summed over the images since the last call."""
        totals: Counter[str] = Counter()
        for names, sums in self._sums.items():
            totals.update(dict(zip(names, sums.tolist(), strict=True)))
            sums.zero_()
        return self.workers.add_up_by_name(totals)

    def state(self) -> dict[str, Tensor]:
        """The optimiser's, and float16's loss scale."""
        state = {
            f"{place}.{name}": torch.as_tensor(value)
            for place, own in self.optimiser.state_dict()["state"].items()
            for name, value in own.items()
            if value is not None
        }
        return state | {f"scaler.{name}": torch.tensor(value) for name, value in self.scaler.state_dict().items()}

    def restore(self, saved: dict[str, Tensor]) -> None:
        scaler: dict[str, float] = {}
        for key, value in saved.items():
            place, _, name = key.partition(".")
            if place == "scaler":
                scaler[name] = value.item()
            else:
                parameter = self._in_order()[int(place)]
                # Fused optimisers need each tensor in its parameter's layout.
                like = parameter if value.shape == parameter.shape else value
                restored = torch.empty_like(like, dtype=value.dtype, device=parameter.device)
                self.optimiser.state[parameter][name] = restored.copy_(value)
        if scaler:
            self.scaler.load_state_dict(scaler)

    def _in_order(self) -> list[Tensor]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]

    def _make_state(self) -> None:
        """Left to fused SGD, momenta would stay uninitialised if float16 overflowed in the first step."""
        if isinstance(self.optimiser, torch.optim.SGD) and self.optimiser.defaults["momentum"]:
            for parameter in self.parameters:
                self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

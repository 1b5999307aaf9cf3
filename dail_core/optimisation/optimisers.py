"""The values of `train.optimiser`. Each takes its rate as a tensor too, so that a CUDA graph can replay it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from dail_core.optimisation.plan import Optimisation

MOMENTUM_BESIDE_MUON = 0.85
NEWTON_SCHULZ_STEPS = 3
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def make_optimiser(
    parameters: Sequence[nn.Parameter], plan: Optimisation, network: nn.Module | None = None
) -> Optimizer:
    """Muon takes the matrices of `network`."""
    if plan.optimiser == "adamw":
        betas, on_gpu = (plan.momentum, 0.999), parameters[0].is_cuda
        return AdamW(parameters, plan.lr, betas, weight_decay=plan.weight_decay, fused=True, capturable=on_gpu)
    if plan.optimiser == "muon":
        # A matrix of zeros has no length to keep.
        hidden = {id(it) for it in (network.parameters() if network else ()) if it.dim() > 1 and it.any()}
        return Muon(
            [it for it in parameters if id(it) in hidden], [it for it in parameters if id(it) not in hidden], plan
        )
    return SGD(parameters, plan.lr, momentum=plan.momentum, weight_decay=plan.weight_decay, fused=True)


class Muon(Optimizer):
    """Jordan et al., 2024: Nesterov momentum, with each hidden matrix's step made nearly orthogonal.

    Such a matrix keeps the length that it began with, so its rate is the share of itself by which it moves.
    """

    def __init__(self, matrices: list[nn.Parameter], others: list[nn.Parameter], plan: Optimisation) -> None:
        hidden = {"params": matrices, "lr": plan.lr, "momentum": plan.momentum, "is_hidden": True}
        rest = {"params": others, "lr": plan.sgd_lr, "momentum": MOMENTUM_BESIDE_MUON, "is_hidden": False}
        super().__init__([hidden, rest], {"weight_decay": plan.weight_decay})
        for weight in (*matrices, *others):
            self.state[weight] = {"momentum": torch.zeros_like(weight), "length": weight.detach().norm()}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            momenta, steps = [self.state[weight]["momentum"] for weight in weights], [it.grad for it in weights]
            if not group["is_hidden"]:
                steps = list(torch._foreach_add(steps, weights, alpha=group["weight_decay"]))
            torch._foreach_mul_(momenta, group["momentum"])
            torch._foreach_add_(momenta, steps)
            steps = list(torch._foreach_add(steps, momenta, alpha=group["momentum"]))
            if group["is_hidden"]:
                for weight, step in zip(weights, steps, strict=True):
                    length = self.state[weight]["length"]
                    weight.mul_(length / weight.norm())
                    step.copy_(orthogonalised(step.flatten(1)).view(step.shape)).mul_(length * len(weight) ** -0.5)
            torch._foreach_mul_(steps, group["lr"])
            torch._foreach_sub_(weights, steps)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Moves every singular value towards 1. The iteration is stable enough for bfloat16."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    linear, cubic, quintic = NEWTON_SCHULZ
    result: Tensor = (matrix / (matrix.norm() + 1e-7)).to(torch.bfloat16 if matrix.is_cuda else matrix.dtype)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result

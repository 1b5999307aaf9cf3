"""What the loop is told to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.optim import Optimizer

from dail_core.errors import BadInput
from dail_core.optimisation.optimisers import make_optimiser
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch


@dataclass(frozen=True)
class Phase:
    losses: Callable[[Batch], dict[str, Tensor]]
    """Weighted terms, by name."""
    parameters: Sequence[nn.Parameter]
    optimisation: Optimisation
    places: Tensor | None = None
    """The session's images that an epoch passes over, which may repeat. Unset: all, once."""
    make_optimiser: Callable[[Sequence[nn.Parameter], Optimisation], Optimizer] = make_optimiser
    after_step: Callable[[], None] = lambda: None


def check_losses(losses: object) -> None:
    if not isinstance(losses, dict):
        raise BadInput(f"Losses came as a {type(losses).__name__}. Return a dict of tensors by name, or {{}}.")
    for name, loss in losses.items():
        if not isinstance(loss, Tensor) or loss.dim():
            found = f"has the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"is a {type(loss).__name__}"
            raise BadInput(f"The loss {name!r} {found}. Give a tensor of one number, such as a mean over the batch.")

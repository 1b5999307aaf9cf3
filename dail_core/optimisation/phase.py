"""What the loop is told to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.optim import Optimizer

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

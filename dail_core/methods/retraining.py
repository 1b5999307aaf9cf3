"""Training a classifier alone on fixed features, as DER and PODNet do after a session."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

BATCH_SIZE = 128


def retrain(weight: Tensor, rows: Tensor, rates: Iterable[float], loss_of: Callable[[Tensor], Tensor]) -> None:
    """One shuffled pass over the rows at each rate."""
    optimiser = torch.optim.SGD([weight], momentum=0.9, weight_decay=0.0005)
    for rate in rates:
        optimiser.param_groups[0]["lr"] = rate
        for batch in rows[torch.randperm(len(rows))].split(BATCH_SIZE):
            optimiser.zero_grad()
            loss_of(batch).backward()
            optimiser.step()

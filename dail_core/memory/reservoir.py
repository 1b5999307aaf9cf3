"""Reservoir sampling (Vitter, 1985): a memory that changes at every step, and is even over all that it was offered."""

import torch
from torch import Tensor

from dail_core.session import Session


class Reservoir:
    """Lives in a method's `carried`, so it is resumed and handed on. It never waits for the device."""

    def __init__(self, session: Session, carried: dict[str, Tensor], size: int) -> None:
        self.carried, self.size = carried, size
        exemplars = session.is_exemplar.nonzero()[:size, 0]
        offered = carried.setdefault("offered", exemplars.new_tensor(len(exemplars)))
        self.began_empty, self.began_full = not len(exemplars), len(exemplars) == size
        if not self.began_full:  # also where a continued run has made it larger
            offered.fill_(len(exemplars))
        # Offers that are turned down go to one more slot, which is never drawn.
        self.places = carried["places"] = torch.nn.functional.pad(exemplars, (0, size + 1 - len(exemplars)))

    @property
    def filled(self) -> Tensor:
        return self.carried["offered"].clamp(max=self.size)

    def draw(self, count: int, draws: int = 1) -> Tensor:
        """Each draw's slots in turn, which are distinct unless fewer are filled.

        While none is, a loss on them should be multiplied by 0.
        """
        slots = max(self.size, 2)  # BatchNorm cannot train on one image
        lots = torch.rand(draws, slots, device=self.places.device)
        if self.began_full and slots == self.size:
            return lots.topk(min(count, slots), sorted=False).indices.flatten()
        filled = self.filled.clamp(min=1)
        lots -= (torch.arange(slots, device=lots.device) >= filled).float()
        return lots.topk(min(count, slots), sorted=False).indices.flatten() % filled

    def offer(self, places: Tensor) -> Tensor:
        """Returns the slot that each image took, for data that is kept beside it in `size + 1` rows."""
        turns = torch.arange(len(places), device=places.device)
        numbers = self.carried["offered"] + turns
        lots = (torch.rand(len(places), device=places.device, dtype=torch.float64) * (numbers + 1)).long()
        slots = (lots if self.began_full else torch.where(numbers < self.size, numbers, lots)).clamp(max=self.size)
        last = torch.zeros_like(self.places).scatter_reduce_(0, slots, turns, "amax")
        slots = torch.where(last[slots] == turns, slots, self.size)
        self.places[slots] = places
        self.carried["offered"] += len(places)
        return slots


def reservoir_exemplars(carried: dict[str, Tensor]) -> Tensor:
    """The places that a session's reservoir ended with, in the order of its slots."""
    return carried["places"][:-1][: int(carried["offered"])]

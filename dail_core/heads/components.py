"""What heads share that have several components for each class."""

import torch
from torch import Tensor

from dail_core import flops
from dail_core.heads import vmf
from dail_core.heads.base import Head

IMAGES_AT_ONCE = 512
ALL = slice(None)


class ComponentHead(Head):
    """Components are one flat list, in the order of their classes. Every class has at least one."""

    has_components = True

    classes: Tensor
    slots: Tensor
    alive: Tensor
    """These two are `vmf.slot_table`."""

    def __init__(self) -> None:
        super().__init__()
        self.arrange(torch.empty(0, dtype=torch.int64))
        self.register_load_state_dict_post_hook(lambda head, _: head.arrange(head.classes))  # type: ignore[no-untyped-call]

    def arrange(self, classes: Tensor) -> None:
        """Takes each component's class."""
        self.register_buffer("classes", classes)
        for name, table in zip(("slots", "alive"), vmf.slot_table(torch.bincount(classes)), strict=True):
            self.register_buffer(name, table, persistent=False)

    def component_scores(self, features: Tensor, some: slice = ALL) -> Tensor:
        """For each image and each of `some` components; the highest is the nearest."""
        raise NotImplementedError

    def components_per_class(self) -> float:
        return len(self.classes) / len(self.slots)

    def nearest_components(self, features: Tensor, labels: Tensor) -> Tensor:
        return vmf.only(self.alive[labels], self.component_scores(features).gather(1, self.slots[labels])).argmax(dim=1)

    @torch.no_grad()
    def nearest(self, features: Tensor, labels: Tensor, choices: Tensor) -> Tensor:
        """Eq. 4, among the given slots of each image's class."""
        own, slots = features.new_empty(choices.shape), self.slots[labels]
        # In the order of their labels, a part's images meet only a few classes' components.
        for rows in labels.argsort(stable=True).split(IMAGES_AT_ONCE):
            first, last = int(slots[rows[0], 0]), int(slots[rows[-1]].max())
            with flops.watched(False):
                scores = self.component_scores(features.index_select(0, rows), slice(first, last + 1))
            flops.add(2 * scores.numel() * features.shape[1])
            own[rows] = scores.gather(1, (slots[rows] - first).clamp(min=0)).to(own)
        return vmf.only(choices, own).argmax(dim=1)

    def members(self, labels: Tensor, chosen: Tensor) -> Tensor:
        """Each component's images, given their slots."""
        return torch.bincount(self.slots[labels, chosen], minlength=len(self.classes))

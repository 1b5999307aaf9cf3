"""What it takes, besides weights, to build a model again. Every stage stores it."""

from dataclasses import dataclass
from typing import Self

from dail_core.heads.base import Head
from dail_core.models import networks
from dail_core.models.extractor import Extractor
from dail_core.parts import built_in
from dail_core.settings import Settings

_CIFAR_STATISTICS = [0.5071, 0.4867, 0.4408], [0.2675, 0.2565, 0.2761]
_PLAIN_STATISTICS = [0.5] * 3, [0.5] * 3


@dataclass(frozen=True)
class Architecture:
    backbone: str
    head: str
    """The name of a module in `dail_core.heads`."""
    image_size: int
    mean: list[float]
    std: list[float]

    @classmethod
    def of(cls, settings: Settings, head: type[Head]) -> Self:
        mean, std = _CIFAR_STATISTICS if settings.data.augment == "cifar" else _PLAIN_STATISTICS
        return cls(settings.model.backbone, head.__module__.rpartition(".")[2], settings.data.image_size, mean, std)

    def new_head(self) -> Head:
        return built_in("heads", self.head, Head)()

    def new_extractor(self) -> Extractor:
        if self.backbone == "resnet18":
            # Heads that compare directions need features on the whole sphere.
            return networks.resnet18(self.image_size, last_relu=self.head == "linear")
        return networks.resnet32() if self.backbone == "resnet32" else networks.small()

"""What it takes, besides weights, to build a model again. Every stage stores it."""

from dataclasses import dataclass
from typing import Any, Self

from dail_core import plugins
from dail_core.heads.base import Head
from dail_core.models import networks
from dail_core.models.catalogue import look_up
from dail_core.models.extractor import Extractor
from dail_core.models.pretrained import Recipe, TimmNetwork, TopNetwork
from dail_core.parts import built_in
from dail_core.settings import Settings
from dail_core.settings.data import Resize
from dail_core.settings.model import TIMM
from dail_core.settings.pluggable import Plugin

_CIFAR_STATISTICS = [0.5071, 0.4867, 0.4408], [0.2675, 0.2565, 0.2761]
_PLAIN_STATISTICS = [0.5] * 3, [0.5] * 3
THUMBNAIL_SIZE = 32


@dataclass(frozen=True)
class Architecture:
    backbone: str
    head: str
    """The name of a module in `dail_core.heads`."""
    image_size: int
    mean: list[float]
    std: list[float]
    resize: Resize = "stretch"
    timm: dict[str, Any] | None = None
    """The fields of a pretrained network's `Recipe`."""
    pretrained: dict[str, Any] | None = None
    """The blob that holds its weights as they were downloaded."""
    top: list[int] | None = None
    """If it is frozen: the width of its features, and of the two layers on top."""
    features: str | None = None
    """If it is frozen: the store's folder for its features."""
    options: dict[str, Any] | None = None
    """If the backbone is the user's own: the values of its settings."""
    code: str | None = None
    """If the backbone is the user's own: the digest of its file."""

    @classmethod
    def of(cls, settings: Settings, head: type[Head]) -> Self:
        """`training.pretrained` adds what depends on a pretrained network's weights."""
        model, data = settings.model, settings.data
        common = model.backbone, head.__module__.rpartition(".")[2], data.image_size
        if model.is_pretrained:
            card = look_up(model.backbone.removeprefix(TIMM))
            return cls(*common, card.mean, card.std, data.resize, timm=vars(Recipe.of(card.name, model.input_size)))
        statistics = _CIFAR_STATISTICS if data.augment == "cifar" else _PLAIN_STATISTICS
        if model.plugin:
            code = plugins.text_digest(model.plugin.source)
            return cls(*common, *statistics, data.resize, options=model.own_options, code=code)
        return cls(*common, *statistics, data.resize)

    @property
    def recipe(self) -> Recipe:
        assert self.timm is not None
        return Recipe(**self.timm)

    @property
    def has_mixture(self) -> bool:
        return self.head == "mixture"

    @property
    def exemplar_size(self) -> int:
        """A frozen network's features stand in for the exemplars, whose pixels are then only looked at."""
        return min(self.image_size, THUMBNAIL_SIZE) if self.top else self.image_size

    def new_head(self) -> Head:
        return built_in("heads", self.head, Head)()

    def new_extractor(self, plugin: Plugin | None = None) -> Extractor:
        """The text of a user's own backbone always comes from the user, never from a store."""
        if self.options is not None:
            assert plugin is not None
            return plugins.load(plugin, Extractor, self.options)(self.image_size)
        if self.top:
            return TopNetwork(*self.top)
        if self.timm:
            return TimmNetwork(self.recipe)
        if self.backbone == "resnet18":
            # Heads that compare directions need features on the whole sphere.
            return networks.resnet18(self.image_size, last_relu=self.head == "linear")
        return networks.resnet32() if self.backbone == "resnet32" else networks.small()

"""What it takes, besides weights and settings, to build a model again. Every stage stores it."""

from dataclasses import dataclass, field
from typing import Any, Self

from dail_core.data.vectors import kind_of
from dail_core.errors import BadInput
from dail_core.settings.data import Resize

THUMBNAIL_SIZE = 32


@dataclass(frozen=True)
class Architecture:
    backbone: str
    head: str
    """These two, `read_out` and `growth` are the names of parts."""
    image_size: int
    mean: list[float]
    std: list[float]
    resize: Resize = "stretch"
    pixel_range: list[float] | None = None
    """If it was trained on images of more than 8 bits: the values that are black and white."""
    channels: int = 3
    """1 if only the first has to be prepared, since the network reads no other and no augmentation mixes them."""
    read_out: str | None = None
    growth: str | None = None
    own_code: dict[str, str] = field(default_factory=dict)
    """For each of those four that is not built in, the digest of its code."""
    timm: dict[str, Any] | None = None
    """The fields of a pretrained network's `Recipe`."""
    pretrained: dict[str, Any] | None = None
    """The blob that holds its weights as they were downloaded."""
    top: list[int] | None = None
    """If it is frozen: the width of its features, and of the two layers on top if any train."""
    features: str | None = None
    """If it is frozen: the store's folder for its features."""
    pretrained_flops: float = 0.0
    """If it is frozen: what an image's features cost."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Format 1 knows only a backbone of the user's own, under `code` and `options`."""
        fields = {name: value for name, value in stored.items() if name not in ("code", "options")}
        if code := stored.get("code"):
            fields["own_code"] = {"backbone": code}
        return cls(**fields)

    @property
    def vector_width(self) -> int | None:
        """If it takes ready-made feature vectors in place of images."""
        return self.top[0] if self.top and not self.timm else None

    def check_inputs(self, shape: tuple[int, ...]) -> None:
        """Takes the shape of one decoded image or vector."""
        wanted = (self.vector_width,) if self.vector_width else ()
        if kind_of(shape) != kind_of(wanted):
            raise BadInput(f"The model takes {kind_of(wanted)}, but is given {kind_of(shape)}. Give what it learnt on.")

    @property
    def exemplar_size(self) -> int:
        """A frozen network's features stand in for the exemplars, whose pixels are then only looked at."""
        return min(self.image_size, THUMBNAIL_SIZE) if self.top else self.image_size

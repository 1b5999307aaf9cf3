"""What timm says about a pretrained network. Looking it up needs no download."""

import difflib
import functools
from dataclasses import dataclass

from dail_core.errors import BadInput


@dataclass(frozen=True)
class Card:
    name: str
    """With the tag that picks the weights."""
    input_size: int
    crop_share: float
    """Of a scaled image's side, the central part that the network sees."""
    interpolation: str
    mean: list[float]
    std: list[float]
    has_fixed_size: bool
    resize: str
    """Its way of making an image square, as a value of `data.resize`."""

    def scaled_size(self, input_size: int | None) -> int:
        return int((input_size or self.input_size) / self.crop_share)


@functools.cache
def look_up(name: str) -> Card:
    import timm

    known = timm.list_pretrained()
    if not any(name in (full, full.partition(".")[0]) for full in known):
        close = difflib.get_close_matches(name, known, n=3)
        remedy = f"Did you mean {' or '.join(close)}?" if close else "`timm.list_pretrained()` names them all."
        raise BadInput(f"model.backbone = 'timm:{name}': timm has no pretrained model of that name. {remedy}")
    facts = timm.get_pretrained_cfg(name)
    assert facts is not None
    channels, height, width = facts.input_size
    if channels != 3 or height != width:
        raise BadInput(f"model.backbone = 'timm:{name}' takes {facts.input_size}. Choose one for square RGB images.")
    return Card(
        name=f"{facts.architecture}.{facts.tag}" if facts.tag else name,
        input_size=height,
        crop_share=min(facts.crop_pct or 1.0, 1.0),
        interpolation=facts.interpolation,
        mean=list(facts.mean),
        std=list(facts.std),
        has_fixed_size=facts.fixed_input_size,
        resize={"center": "crop", "squash": "stretch", "border": "pad"}[facts.crop_mode],
    )

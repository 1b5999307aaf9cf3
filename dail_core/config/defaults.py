"""Every default that follows from other settings, from the run's parts or from its split."""

from collections.abc import Sequence
from typing import Any

from dail_core.config.parts import chosen_part
from dail_core.config.timm_answers import remembered
from dail_core.models.catalogue import Card, look_up
from dail_core.settings.model import TIMM
from dail_core.settings.run import Flat, Settings

FINE_TUNING_LR = 0.01
"""Our choice: a tenth of the rate for training from scratch."""
LARGEST_DECODED_SIZE = 512
_SOURCES_OF_SMALL_IMAGES = ("digits", "cifar100", "idigits")

Split = Sequence[Sequence[Sequence[str]]]
"""Each session's (class, domain) pairs."""


def derive(given: Flat, checked: Settings) -> tuple[Flat, Flat]:
    """Defaults that the given values override, and values that override them. `checked` holds the given ones."""
    method = _constants("method", given)
    named = {**method.default_settings, **given, **method.fixed_settings}
    head, read_out = _constants("head", named), _constants("read_out", named)
    defaults: Flat = {"mixture.enabled": not (head or method.refuses_mixture)}
    for part in filter(None, (head or method.head_type, read_out, method)):
        defaults |= part.default_settings
    fixed: Flat = dict(method.fixed_settings)
    model = checked.model

    if model.is_pretrained:
        card = remembered(Card, look_up, model.backbone.removeprefix(TIMM))
        # timm's default weights for an untagged name change between its versions.
        fixed["model.backbone"] = TIMM + card.name
        defaults = {"data.resize": card.resize, "model.frozen": not method.trains_network} | defaults
        if checked.data.source not in _SOURCES_OF_SMALL_IMAGES:
            defaults["data.image_size"] = min(card.scaled_size(model.input_size), LARGEST_DECODED_SIZE)
        if (defaults | given)["model.frozen"]:
            fixed["data.augment"] = "none"
        else:
            defaults.setdefault("train.lr", FINE_TUNING_LR)
    elif model.takes_vectors:
        fixed |= {"model.frozen": True, "data.augment": "none"}

    so_far = defaults | given | fixed
    has_components = so_far["mixture.enabled"] or (read_out or head or method.head_type).has_components
    defaults.setdefault("memory.balance", "component" if has_components else "class")
    by_component = given.get("memory.balance", defaults["memory.balance"]) == "component"
    defaults.setdefault("memory.selection", "herding_by_session" if by_component else "herding")
    is_fast = so_far.get("train.recipe") == "fast"
    defaults.setdefault("mixture.assign_in_step", is_fast)
    defaults.setdefault("train.schedule", "one_cycle" if is_fast else "steps")
    return defaults, fixed


def on_split(settings: Settings, split: Split) -> Settings:
    """The last step of `derive`, which waits until the images have been divided into sessions."""
    if settings.declared.get("method.distil_on", "") is not None:
        return settings
    derived = {"method.distil_on": distil_on(split, settings.memory.size)}
    return settings.model_copy(update={"declared": settings.declared | derived})


def distil_on(split: Split, memory_size: int) -> str:
    """The published distillation is for new classes only, and keeps a network from learning a new domain."""
    classes = [name for pairs in split for name in {name for name, _ in pairs}]
    return "memory" if len(set(classes)) < len(classes) and memory_size else "all"


def _constants(role: Any, given: Flat) -> Any:
    return found.constants if (found := chosen_part(role, given)) else None

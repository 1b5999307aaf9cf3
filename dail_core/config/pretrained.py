"""What a pretrained backbone changes about the other settings."""

from dail_core.errors import BadInput
from dail_core.models.catalogue import look_up
from dail_core.settings.model import TIMM
from dail_core.settings.run import Flat, Settings

FINE_TUNING_LR = 0.01
"""Our choice: a tenth of the rate for training from scratch."""
LARGEST_DECODED_SIZE = 512
_SOURCES_OF_SMALL_IMAGES = ("digits", "cifar100", "idigits")


def for_pretrained(settings: Settings, given: Flat) -> Flat:
    model = settings.model
    card = look_up(model.backbone.removeprefix(TIMM))
    defaults: Flat = {"data.resize": "crop"}
    # timm's default weights for an untagged name change between its versions.
    fixed: Flat = {"model.backbone": TIMM + card.name}
    if settings.data.source not in _SOURCES_OF_SMALL_IMAGES:
        defaults["data.image_size"] = min(card.scaled_size(model.input_size), LARGEST_DECODED_SIZE)
    if not model.frozen:
        defaults["train.lr"] = FINE_TUNING_LR
    elif settings.method.builds_on("meta_dr"):
        raise BadInput(
            f"method.name = {settings.method.name!r} transforms images, but under model.frozen = true training sees "
            "only their features. Fine-tune the backbone, or choose another method."
        )
    else:
        fixed["data.augment"] = "none"
    return defaults | given | fixed

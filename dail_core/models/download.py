"""A pretrained network's file of weights on this machine. Fetching it is the only request that a run makes."""

import functools
from pathlib import Path

from dail_core.errors import DailError
from dail_core.progress import say

WEIGHTS = "model.safetensors"
_MEGABYTES = {"vit_small_patch14_dinov2.lvd142m": 88}


class NoWeights(DailError):
    """They are not on this machine, and the hub did not give them."""


def cached_weights(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(*_place(name))
    return Path(found) if isinstance(found, str) else None


def weights_file(name: str) -> Path:
    """Says so before it downloads."""
    if cached := cached_weights(name):
        return cached
    from huggingface_hub import constants, hf_hub_download

    repository, file = _place(name)
    what = f"the weights of {name}" + (f" ({_MEGABYTES[name]} MB)" if name in _MEGABYTES else "")
    if not constants.HF_HUB_OFFLINE:
        say(f"Downloading {what} from {constants.ENDPOINT}/{repository} to {constants.HF_HUB_CACHE}.")
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # the hub's clients have no common error
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else type(error.__cause__ or error).__name__
        raise NoWeights(
            f"This machine lacks {what}, and they cannot be downloaded from {constants.ENDPOINT} ({cause}). Connect "
            f"once, or run `hf download {repository} {file}` elsewhere and copy its folder to {constants.HF_HUB_CACHE}."
        ) from None


@functools.cache
def _place(name: str) -> tuple[str, str]:
    import timm

    facts = timm.get_pretrained_cfg(name)
    assert facts is not None
    return facts.hf_hub_id or f"timm/{name}", facts.hf_hub_filename or WEIGHTS

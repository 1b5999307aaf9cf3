"""A pretrained network's weights on this machine. Fetching them is the only request that a run makes."""

from typing import Any

from dail_core.errors import DailError
from dail_core.progress import say

_FILES = ("model.safetensors", "pytorch_model.bin")
_MEGABYTES = {"vit_small_patch14_dinov2.lvd142m": 88}


class NoWeights(DailError):
    """They are not on this machine, and could not be downloaded."""


def local_weights(name: str) -> dict[str, Any]:
    """What makes timm load them without asking its hub. If they have to be downloaded first, that is announced."""
    import timm
    from huggingface_hub import constants, file_exists, hf_hub_download, try_to_load_from_cache

    facts = timm.get_pretrained_cfg(name)
    assert facts is not None
    repository, url = facts.hf_hub_id, str(facts.url)
    for file in (try_to_load_from_cache(repository, it) for it in _FILES if repository):
        if isinstance(file, str):
            return {"file": file, "custom_load": False}
    if not repository and timm.models._hub.check_cached_file(url):
        return {}

    what = f"the weights of {name}" + (f" ({_MEGABYTES[name]} MB)" if name in _MEGABYTES else "")
    place = f"{constants.ENDPOINT}/{repository}" if repository else url
    folder = constants.HF_HUB_CACHE if repository else timm.models._hub.get_cache_dir()
    remedy = f"Connect once, or copy them to {folder} from a machine that has them."
    if constants.HF_HUB_OFFLINE:
        raise NoWeights(f"This machine lacks {what}, and HF_HUB_OFFLINE forbids fetching {place}. {remedy}")
    say(f"Downloading {what} from {place} to {folder}.")
    try:
        if repository:
            # Unlike a download, this fails at once without a network.
            file = _FILES[0] if file_exists(repository, _FILES[0]) else _FILES[1]
            return {"file": hf_hub_download(repository, file), "custom_load": False}
        timm.models._hub.download_cached_file(url)
    except Exception as error:  # the hub's clients have no common error
        cause = error.__cause__ or error
        raise NoWeights(f"This machine lacks {what}, and cannot fetch {place} ({cause}). {remedy}") from None
    return {}

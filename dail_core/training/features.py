"""Features of unaugmented images. A stored extractor sees each image once in a process."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from dail_core.data.images import Integers
from dail_core.models.frozen import Frozen, View, features_of
from dail_core.training.inputs import Inputs

CACHE_BYTES = 2**30

# For each extractor, least recently used first: sorted image ids and their features, on the host.
_cache: OrderedDict[Hashable, tuple[Integers, Tensor]] = OrderedDict()


def run_over(network: Frozen, inputs: Inputs, view: View = features_of, places: Tensor | None = None) -> Tensor:
    places = torch.arange(len(inputs), device=inputs.device) if places is None else places
    return torch.cat([network(inputs.take(part), view) for part in places.split(inputs.ahead)])


def stored_features(networks: Sequence[Frozen], inputs: Inputs) -> Tensor:
    """The networks' features, side by side."""
    columns = [torch.empty(len(inputs), 0), *(_cached(network, inputs) for network in networks)]
    return torch.cat([column.to(inputs.device) for column in columns], dim=1)


def _cached(network: Frozen, inputs: Inputs) -> Tensor:
    assert network.digest is not None
    key = (network.digest, inputs.device.type, network.dtype, torch.get_num_threads())
    ids, features = _cache.pop(key, (inputs.ids[:0], torch.empty(0, network.width)))
    unseen = np.flatnonzero(~np.isin(inputs.ids, ids))
    if len(unseen):
        computed = run_over(network, inputs, places=torch.from_numpy(unseen).to(inputs.device)).cpu()
        ids, order = np.unique(np.concatenate([ids, inputs.ids[unseen]]), return_index=True)
        features = torch.cat([features, computed])[order]
    _cache[key] = ids, features
    while sum(kept.nbytes for _, kept in _cache.values()) > CACHE_BYTES:
        _cache.popitem(last=False)
    return features[np.searchsorted(ids, inputs.ids)]

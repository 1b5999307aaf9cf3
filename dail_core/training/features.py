"""Stored networks, and their features of unaugmented images. A process builds each once and shows it an image once."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from dail_core import flops
from dail_core.models.frozen import Frozen, View, features_of
from dail_core.store.blobs import Blob
from dail_core.training.inputs import Inputs
from dail_core.training.networks import Networks

CACHE_BYTES = 2**30


class StoredNetwork:
    def __init__(self, frozen: Frozen) -> None:
        self.frozen, self.width = frozen, frozen.width
        # Sorted image ids and their features, on the host.
        self.ids, self.known = np.empty(0, np.int64), torch.empty(0, frozen.width)

    def features(self, inputs: Inputs, counted_images: int = 0) -> Tensor:
        """What they cost must not depend on this process's past, so the caller says how many images to count."""
        if len(unseen := np.flatnonzero(~np.isin(inputs.ids, self.ids))):
            with flops.apart():
                computed = run_over(self.frozen, inputs, places=torch.from_numpy(unseen).to(inputs.device)).cpu()
            self.ids, order = np.unique(np.concatenate([self.ids, inputs.ids[unseen]]), return_index=True)
            self.known = torch.cat([self.known, computed])[torch.from_numpy(order)]
        flops.add(counted_images * (self.frozen.flops_an_image or 0))
        return self.known[np.searchsorted(self.ids, inputs.ids)].to(inputs.device)

    @property
    def nbytes(self) -> int:
        return self.known.nbytes + self.frozen.parameter_count * self.frozen.dtype.itemsize


# Least recently used first.
_cache: OrderedDict[Hashable, StoredNetwork] = OrderedDict()


def stored_networks(networks: Networks, blobs: Sequence[Blob], dtype: torch.dtype) -> list[StoredNetwork]:
    found = []
    for pieces in networks.side_by_side(blobs):
        key = (networks.identity(pieces), networks.device.type, dtype, torch.get_num_threads())
        if key not in _cache:
            # Whether this has to be built must not change the stage's random numbers.
            with torch.random.fork_rng([]):
                _cache[key] = StoredNetwork(Frozen(networks.extractor(pieces), dtype))
        _cache.move_to_end(key)
        found.append(_cache[key])
    return found


def forget() -> None:
    _cache.clear()


def trim_cache() -> None:
    excess = sum(network.nbytes for network in _cache.values()) - CACHE_BYTES
    while excess > 0:
        excess -= _cache.popitem(last=False)[1].nbytes


def run_over(network: Frozen, inputs: Inputs, view: View = features_of, places: Tensor | None = None) -> Tensor:
    places = torch.arange(len(inputs), device=inputs.device) if places is None else places
    with flops.watched(False):
        return torch.cat([network(inputs.take(part), view) for part in places.split(inputs.ahead)])


def side_by_side(columns: Sequence[Tensor], inputs: Inputs) -> Tensor:
    return (
        columns[0] if len(columns) == 1 else torch.cat([torch.empty(len(inputs), 0, device=inputs.device), *columns], 1)
    )

"""An epoch's batches. All that does not depend on the weights in training is computed ahead of the steps."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from dail_core.errors import BadInput
from dail_core.models.frozen import Frozen, View
from dail_core.session import Batch, Session
from dail_core.training.augment import shifted
from dail_core.training.features import run_over, stored_features
from dail_core.training.inputs import FeatureInputs, Inputs
from dail_core.training.process_group import ProcessGroup


def batch_sizes(images: int, batch_size: int, workers: int = 1) -> list[int]:
    """One pass. A small remainder joins the last batch, since BatchNorm's statistics of a few images are noise."""
    if workers > 1 and images < 2 * workers:
        raise BadInput(f"train.workers = {workers} is too many for a session of {images} images. Use fewer.")
    full, rest = divmod(images, batch_size)
    if full and rest < max(batch_size // 4, 2 * workers):
        return [batch_size] * (full - 1) + [batch_size + rest]
    return [batch_size] * full + [rest]


class Batches:
    def __init__(
        self, session: Session, inputs: Inputs, old: Sequence[Frozen], summarise: View | None, workers: ProcessGroup
    ) -> None:
        """`old` are the last session's extractors, if this one needs their features."""
        self.session, self.inputs, self.old, self.summarise, self.workers = session, inputs, old, summarise, workers
        self.augment = session.settings.data.augment
        self.shift = 0 if session.number == 1 or isinstance(inputs, FeatureInputs) else session.settings.memory.shift
        self.sizes = batch_sizes(len(inputs), session.settings.train.batch_size, workers.size)
        self._plain_old: tuple[Tensor, Tensor] | None = None
        if self.augment == "none" and not (self.shift and summarise):
            features = stored_features(old, inputs)
            self._plain_old = features, run_over(old[-1], inputs, summarise) if old and summarise else features[:, :0]

    def epoch(self, epoch: int, components: Tensor) -> Iterator[tuple[Batch, float]]:
        """This worker's part of each batch, and what share of the batch that is."""
        session = self.session
        session.seed("order", epoch)
        order = torch.randperm(len(self.inputs)).to(self.inputs.device)
        session.seed(f"augmentation {self.workers.rank}", epoch)
        own = [places[self.workers.rank :: self.workers.size] for places in order.split(self.sizes)]
        steps_ahead = max(1, self.inputs.ahead // len(own[0]))
        for first in range(0, len(own), steps_ahead):
            group = own[first : first + steps_ahead]
            places = torch.cat(group)
            images = self.inputs.take(places, self.augment)
            known = (session.labels[places], session.is_exemplar[places], components[places])
            moved = shifted(images, session.is_exemplar[places], self.shift) if self.shift else images
            # Feature maps move with an image. Pooled features hardly do, and can go on coming from the cache.
            ahead = Batch(moved, *known, *self._old_outputs(moved if self.summarise else images, places))
            for step, (part, end) in enumerate(zip(group, accumulate(map(len, group)), strict=True), start=first):
                yield Batch(*(tensor[end - len(part) : end] for tensor in ahead)), len(part) / self.sizes[step]

    def _old_outputs(self, images: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        if self._plain_old:
            return self._plain_old[0][places], self._plain_old[1][places]
        nothing = torch.empty(len(images), 0, device=images.device)
        if not self.old or (summarise := self.summarise) is None:
            return torch.cat([nothing, *(network(images) for network in self.old)], dim=1), nothing
        *earlier, last = self.old
        both = last(images, lambda output: torch.cat([output.features.float(), summarise(output).float()], dim=1))
        features = torch.cat([*(network(images) for network in earlier), both[:, : last.width]], dim=1)
        return features, both[:, last.width :]

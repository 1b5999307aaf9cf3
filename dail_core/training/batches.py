"""A session's batches. All that does not depend on the weights in training is computed ahead of the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dail_core.augmentations.base import Augmentation, as_floats, shifted
from dail_core.errors import BadInput
from dail_core.heads.base import Head
from dail_core.models.frozen import View
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.session import Batch, Session
from dail_core.training.features import StoredNetwork, run_over, side_by_side
from dail_core.training.inputs import FeatureInputs, Inputs


def batch_sizes(images: int, batch_size: int, workers: int = 1) -> list[int]:
    """One pass. A small remainder joins the last batch, since BatchNorm's statistics of a few images are noise."""
    if workers > 1 and images < 2 * workers:
        raise BadInput(f"train.workers = {workers} is too many for a session of {images} images. Use fewer.")
    full, rest = divmod(images, batch_size)
    if full and rest < max(batch_size // 4, 2 * workers):
        return [batch_size] * (full - 1) + [batch_size + rest]
    return [batch_size] * full + [rest]


@dataclass(frozen=True)
class Teacher:
    """The model that the last session left, as far as this one needs its outputs."""

    networks: Sequence[StoredNetwork] = ()
    summarise: View | None = None
    head: Head | None = None


class Batches:
    def __init__(
        self, session: Session, inputs: Inputs, augment: Augmentation, teacher: Teacher, workers: ProcessGroup
    ) -> None:
        self.session, self.inputs, self.augment, self.teacher, self.workers = session, inputs, augment, teacher, workers
        self.mean, self.std = inputs.mean, inputs.std
        self.components = torch.zeros_like(session.labels)
        """The last E-step's."""
        self.shift = 0 if isinstance(inputs, FeatureInputs) else getattr(session.settings.memory, "shift", 0)
        self._plain_old: tuple[Tensor, Tensor] | None = None
        if not augment.changes_images and not (self.shift and teacher.summarise):
            features = side_by_side([network.features(inputs) for network in teacher.networks], inputs)
            summary = teacher.summarise and run_over(teacher.networks[-1].frozen, inputs, teacher.summarise)
            self._plain_old = features, features[:, :0] if summary is None else summary

    def epoch(self, epoch: int, places: Tensor, sizes: list[int]) -> Iterator[tuple[Batch, float]]:
        """This worker's part of each batch, and what share of the batch that is."""
        self.session.seed("order", epoch)
        order = places[torch.randperm(len(places)).to(places.device)]
        self.session.seed(f"augmentation {self.workers.rank}", epoch)
        own = [part[self.workers.rank :: self.workers.size] for part in order.split(sizes)]
        steps_ahead = max(1, self.inputs.ahead // len(own[0]))
        for first in range(0, len(own), steps_ahead):
            group = own[first : first + steps_ahead]
            ahead = self.batch(torch.cat(group))
            parts = zip(*(tensor.split([*map(len, group)]) for tensor in ahead), strict=True)
            for tensors, size in zip(parts, sizes[first:], strict=False):
                yield Batch(*tensors), len(tensors[0]) / size

    def incoming(self, size: int) -> Iterator[Batch]:
        for places in (~self.session.is_exemplar).nonzero()[:, 0].split(size):
            yield self.batch(places, augmented=False)

    @torch.no_grad()
    def batch(self, places: Tensor, *, augmented: bool = True) -> Batch:
        images = self.inputs.take(places, self.augment if augmented else as_floats)
        labels, is_exemplar = self.session.labels[places], self.session.is_exemplar[places]
        moved = shifted(images, is_exemplar, self.shift) if self.shift and augmented else images
        # Feature maps move with an image. Pooled features hardly do, and can go on coming from the cache.
        features, summary = self._old_outputs(moved if self.teacher.summarise else images, places)
        logits = self.teacher.head.logits(features) if self.teacher.head else features[:, :0]
        return Batch(moved, labels, is_exemplar, self.components[places], features, summary, logits, places)

    def _old_outputs(self, images: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        old, summarise = [network.frozen for network in self.teacher.networks], self.teacher.summarise
        nothing = images.new_empty(len(images), 0)
        if not old:
            return nothing, nothing
        if self._plain_old:
            return self._plain_old[0][places], self._plain_old[1][places]
        images = images.to(old[0].dtype)
        if summarise is None:
            return torch.cat([network(images) for network in old], dim=1), nothing
        *earlier, last = old
        both = last(images, lambda output: torch.cat([output.features.float(), summarise(output).float()], dim=1))
        features = torch.cat([*(network(images) for network in earlier), both[:, : last.width]], dim=1)
        return features, both[:, last.width :]

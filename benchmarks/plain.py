"""The same mathematics, run the usual way: a DataLoader with torchvision's transforms, float32, eager, and every
extractor at every step. It is the yardstick for speed, and the reference that the tests hold the fast path to.
"""

import copy
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from dail_core.data.images import Pixels
from dail_core.models.architecture import Architecture
from dail_core.models.extractor import Extractor
from dail_core.models.model import Model
from dail_core.optimisation.plan import Optimisation
from dail_core.registry.loading import part_class
from dail_core.runs.plan import plan_run
from dail_core.session import Batch, Session
from dail_core.settings import Settings
from dail_core.settings.parts import Role
from dail_core.stages.backend import Backend
from dail_core.training.batches import batch_sizes


def part_of(settings: Settings, role: Role) -> Any:
    return part_class(role, settings.parts[role], settings.declared)


def architecture_of(settings: Settings) -> Architecture:
    augmentation = part_of(settings, "augmentation")
    names = settings.model.backbone, settings.parts["head"].name
    return Architecture(*names, settings.data.image_size, [*augmentation.mean], [*augmentation.std])


def new_extractor(settings: Settings) -> Extractor:
    extractor: Extractor = part_of(settings, "backbone")(settings.data.image_size)
    extractor.wants_signed_features = part_of(settings, "head").compares_directions
    for layer in extractor.modules():
        if isinstance(layer, nn.Conv2d):
            layer.__class__ = nn.Conv2d  # torch's own convolution, as every peer has it
    return extractor


class Images(Dataset[tuple[Tensor, int]]):
    def __init__(self, pixels: Pixels, augment: str, architecture: Architecture) -> None:
        size, flip = architecture.image_size, transforms.RandomHorizontalFlip()
        steps = {
            "none": [],
            "cifar": [transforms.RandomCrop(size, padding=4), flip, transforms.ColorJitter(brightness=63 / 255)],
            "domainnet": [transforms.RandomResizedCrop(size), flip],
        }[augment]
        normalise = transforms.Normalize(architecture.mean, architecture.std)
        self.pixels, self.transform = pixels, transforms.Compose([*steps, transforms.ToTensor(), normalise])

    def __getitem__(self, place: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[place])), place


class Order:
    """Batches of places, in the order that dail draws them, or unshuffled if there is no session."""

    def __init__(self, images: int, batch_size: int, session: Session | None = None) -> None:
        self.sizes, self.session, self.epoch = batch_sizes(images, batch_size), session, 0

    def __iter__(self) -> Iterator[list[int]]:
        places = list(range(sum(self.sizes)))
        if self.session:
            self.session.seed("order", self.epoch)
            places = torch.randperm(len(places)).tolist()
            self.session.seed("augmentation 0", self.epoch)
        for start, end in pairwise(accumulate(self.sizes, initial=0)):
            yield places[start:end]


class PlainRun:
    def __init__(self, settings: Settings, device: str, loader_workers: int) -> None:
        plan = plan_run(settings, Backend.detect(device))
        settings, self.stream = plan.settings, plan.stream
        self.settings, self.device, self.loader_workers = settings, torch.device(device), loader_workers
        self.method_type, self.architecture = part_of(settings, "method"), architecture_of(settings)
        self.head = part_of(settings, "head")().to(self.device)
        self.epoch_seconds: list[float] = []
        self.extractors: list[Extractor] = []
        self.epoch_losses: list[dict[str, float]] = []

    def run(self) -> list[float]:
        """The accuracy after each session."""
        images, accuracy = self.stream.images, []
        label_of = np.full(len(images.class_names), -1)
        memory, arrivals = np.empty(0, dtype=np.int64), torch.zeros(len(images.labels), dtype=torch.int64)
        for number, arriving in enumerate(self.stream.sessions, start=1):
            old_classes = int((label_of >= 0).sum())
            new = [label for label in np.unique(images.labels[arriving.train]) if label_of[label] < 0]
            label_of[new] = old_classes + np.arange(len(new))
            rows = np.concatenate([arriving.train, memory])
            labels = torch.from_numpy(label_of[images.labels[rows]]).to(self.device)
            is_exemplar = torch.arange(len(rows), device=self.device) >= len(arriving.train)
            classes = old_classes + len(new)

            pixels, arrivals[arriving.train] = images.pixels[rows], number
            session = Session(
                number, self.settings, classes, old_classes, labels, is_exemplar, arrivals[rows].to(self.device)
            )
            self.fit(session, pixels)
            memory = rows[self.consolidate(session, pixels)]
            with torch.no_grad():
                scores = self.head.scores(self.features(self.extractors, self.loader(images.pixels[arriving.holdout])))
            is_right = scores.argmax(dim=1).cpu().numpy() == label_of[images.labels[arriving.holdout]]
            accuracy.append(100 * float(is_right.mean()))
        return accuracy

    def fit(self, session: Session, pixels: Pixels) -> None:
        train, method = self.settings.train, self.method_type(session)
        needs_old = method.keeps_extractors or method.needs_old_features or method.needs_old_summary
        old = self.extractors if needs_old or self.head.needs_old_features else []
        statistics = {name: getattr(self.architecture, name) for name in ("mean", "std")}
        method.images = SimpleNamespace(
            **{name: torch.tensor(it, device=self.device).view(3, 1, 1) for name, it in statistics.items()}
        )
        frozen = old if method.keeps_extractors else []
        session.seed("weights")
        extractor = new_extractor(self.settings).to(self.device)
        if self.extractors:
            extractor = copy.deepcopy(self.extractors[-1])
        model = Model(extractor, self.head, sum(network.width for network in frozen), torch.float32)
        unaugmented = self.loader(pixels)

        def features() -> Tensor:
            return self.features([*frozen, extractor], unaugmented)

        self.head.grow(session, model.width)
        method.start(model, features)
        parameters = [p for p in (*model.parameters(), *method.to(self.device).parameters()) if p.requires_grad]
        optimiser = torch.optim.SGD(parameters, momentum=train.momentum, weight_decay=train.weight_decay)
        order = Order(len(pixels), train.batch_size, session)
        loader = self.loader(pixels, self.settings.data.augment, order)

        plan = Optimisation.of(train)
        for order.epoch in range(plan.epochs):
            started = time.perf_counter()
            components = self.head.start_epoch(session, order.epoch, features)
            extractor.train()
            sums: dict[str, Tensor] = {}
            for step, (inputs, places) in enumerate(loader):
                inputs, places = inputs.to(self.device, non_blocking=True), places.to(self.device, non_blocking=True)
                with torch.no_grad():
                    outputs = [network(inputs) for network in old]
                    old_features = torch.cat([inputs.new_empty(len(inputs), 0), *(o.features for o in outputs)], dim=1)
                    summary = method.summarise(outputs[-1]) if old and method.needs_old_summary else old_features[:, :0]
                known = (session.labels[places], session.is_exemplar[places], components[places])
                batch = Batch(inputs, *known, old_features, summary, old_features[:, :0], places)
                output = model(inputs, old_features)
                losses = self.head.losses(output.features, batch) | method.losses(model, output, batch)
                optimiser.zero_grad()
                torch.stack(list(losses.values())).sum().backward()
                if train.clip_norm:
                    nn.utils.clip_grad_norm_(parameters, train.clip_norm)
                optimiser.param_groups[0]["lr"] = plan.lr * plan.share_of_lr(order.epoch, step, len(order.sizes))
                optimiser.step()
                sums = {name: sums.get(name, 0) + loss.detach() * len(places) for name, loss in losses.items()}
            self.epoch_losses.append({name: float(total) / len(pixels) for name, total in sums.items()})
            self.epoch_seconds.append(time.perf_counter() - started)
        self.head.end_fit()
        self.extractors = [*frozen, extractor.eval()]

    def consolidate(self, session: Session, pixels: Pixels) -> list[int]:
        features = self.features(self.extractors, self.loader(pixels))
        components, _ = self.head.reduce(session, features)
        session.seed("memory")
        kept = part_of(self.settings, "memory")().select(session, features, components).to(self.device)
        session.seed("balance")
        self.head.balance(session, features, kept)
        self.method_type(session).finish(self.head, features, kept)
        return kept.tolist()

    def loader(
        self, pixels: Pixels, augment: str = "none", order: Order | None = None
    ) -> DataLoader[tuple[Tensor, int]]:
        return DataLoader(
            Images(pixels, augment, self.architecture),
            batch_sampler=order or Order(len(pixels), self.settings.train.batch_size),
            num_workers=self.loader_workers,
            persistent_workers=self.loader_workers > 0,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),
        )

    @torch.no_grad()
    def features(self, extractors: Sequence[Extractor], loader: DataLoader[tuple[Tensor, int]]) -> Tensor:
        batches = (inputs.to(self.device, non_blocking=True) for inputs, _ in loader)
        return torch.cat([torch.cat([net.eval()(inputs).features for net in extractors], dim=1) for inputs in batches])

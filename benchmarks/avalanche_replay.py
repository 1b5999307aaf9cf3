"""Replay as Avalanche runs it, on dail's network, images, transforms, batches and epochs. Needs `avalanche-lib`."""

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import as_classification_dataset, concat_datasets
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin
from avalanche.training.storage_policy import ClassBalancedBuffer
from torch import Tensor, nn
from torch.utils.data import Dataset

from benchmarks.plain import Images, architecture_of, new_extractor
from dail_core.data.images import ImageSet, Integers
from dail_core.data.stream import open_stream
from dail_core.models.architecture import Architecture
from dail_core.settings import Settings


class Labelled(Dataset[tuple[Tensor, int]]):
    def __init__(self, images: ImageSet, rows: Integers, augment: str, architecture: Architecture) -> None:
        self.images, self.targets = Images(images.pixels[rows], augment, architecture), images.labels[rows].tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, place: int) -> tuple[Tensor, int]:
        return self.images[place][0], self.targets[place]


class Classifier(nn.Module):
    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__()
        self.extractor = new_extractor(settings)
        self.head = nn.Linear(self.extractor.width, classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.extractor(inputs).features)


def run_avalanche(settings: Settings, device: str, loader_workers: int) -> None:
    """An epoch is one pass over the incoming images and the buffer. Avalanche's own ReplayPlugin would pair every
    incoming batch with a full batch of exemplars, which is more work than dail does.
    """
    stream, train = open_stream(settings.data, settings.evaluate), settings.train
    architecture = architecture_of(settings)
    model = Classifier(settings, len(stream.images.class_names))
    strategy = Naive(
        model=model,
        optimizer=torch.optim.SGD(model.parameters(), train.lr, train.momentum, weight_decay=train.weight_decay),
        train_mb_size=train.batch_size,
        eval_mb_size=train.batch_size,
        train_epochs=train.epochs,
        device=device,
        evaluator=EvaluationPlugin(loggers=[]),
    )
    buffer = ClassBalancedBuffer(settings.memory.size, adaptive_size=True)
    for session in stream.sessions:
        incoming, holdout = (
            as_classification_dataset(Labelled(stream.images, rows, augment, architecture))
            for rows, augment in ((session.train, settings.data.augment), (session.holdout, "none"))
        )
        streams = benchmark_from_datasets(
            train=[concat_datasets([incoming, buffer.buffer])], incoming=[incoming], test=[holdout]
        ).streams
        strategy.train(streams["train"][0], num_workers=loader_workers, persistent_workers=loader_workers > 0)
        buffer.post_adapt(strategy, streams["incoming"][0])
        strategy.eval(streams["test"], num_workers=loader_workers)

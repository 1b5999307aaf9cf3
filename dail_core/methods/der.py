"""DER (Yan, Xie and He, 2021): a new extractor for each session, beside the frozen earlier ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Features, Head
from dail_core.heads.linear import LinearHead
from dail_core.methods.base import Method
from dail_core.methods.retraining import retrain
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch

RETRAINING_RATES = [0.1] * 15 + [0.01] * 15


class Der(Method):
    keeps_extractors = True
    replayable = True

    def start(self, model: Model, features: Features) -> None:
        if self.session.number == 1:
            return
        if isinstance(model.head, LinearHead):
            model.head.reset(self.session.classes, model.width)
        # One output for each incoming class, new or not, and output 0 for all the others.
        is_incoming = self.session.is_incoming
        self.auxiliary_labels = is_incoming.cumsum(dim=0) * is_incoming
        self.auxiliary = nn.Linear(model.extractor.width, int(is_incoming.sum()) + 1, bias=False)

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        logits = self.auxiliary(output.features[:, model.frozen_width :])
        settings, targets = self.session.settings, self.auxiliary_labels[batch.labels]
        if settings.mixture.enabled and settings.method.exemplars_as_other:
            # As for old classes, the new extractor learns to stand back for old domains, which have their components.
            targets = targets * ~batch.is_exemplar
        return {"auxiliary": settings.method.auxiliary_weight * F.cross_entropy(logits, targets)}

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """Trains the classifier again, with each class cut to the smallest one's size. A mixture balances itself."""
        labels = self.session.labels
        by_class = [(labels == label).nonzero()[:, 0] for label in range(self.session.classes)]
        smallest = min(map(len, by_class))
        if self.session.number == 1 or not isinstance(head, LinearHead) or not smallest:
            return
        balanced = torch.cat([rows[torch.randperm(len(rows))[:smallest]] for rows in by_class])
        if self.session.settings.memory.balance == "session" and self.session.classes_in(labels[kept]).all():
            # The memory is even over domains too. Repeated, it gives as many steps.
            balanced = kept.repeat(max(1, len(balanced) // len(kept)))
        head.reset(self.session.classes, features.shape[1])
        temperature = self.session.settings.method.temperature

        def loss_of(rows: Tensor) -> Tensor:
            return F.cross_entropy(head.scores(features[rows]) / temperature, labels[rows])

        retrain(head.weight, balanced, RETRAINING_RATES, loss_of)

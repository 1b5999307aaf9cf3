"""DER (Yan, Xie and He, 2021): a new extractor for each session, beside the frozen earlier ones."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.heads.base import Features, Head
from dail_core.methods.base import Method
from dail_core.methods.wa import align_weights
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.optimisation.loop import train_on_features
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch
from dail_core.settings.mixture import WITH_MIXTURE, WITHOUT_MIXTURE
from dail_core.settings.section import LATER_CONSOLIDATE, LATER_FIT, Acts, Needs

RETRAINING = Optimisation(epochs=30, lr=0.1, lr_drops=(0.5,))
LATER = Acts(("fit", "consolidate"), from_session=2)
RETRAINS = Needs('method.balancing = "retrain"', lambda run: run.declared.get("method.balancing") != "align")


class Der(Method):
    title = "DER"
    keeps_extractors = True
    replayable = True

    auxiliary_weight: Annotated[float, Field(ge=0), LATER_FIT] = 1.0
    """The weight of the auxiliary head's loss."""
    exemplars_as_other: Annotated[bool, LATER_FIT, WITH_MIXTURE] = True
    """With the mixture, our choice: the auxiliary head calls every exemplar "other", also of an incoming class."""
    balancing: Annotated[Literal["retrain", "align"], LATER, WITHOUT_MIXTURE] = "retrain"
    """retrain is the authors' new classifier. align is PyCIL's: it inherits the old weights, and is aligned as WA's."""
    temperature: Annotated[float, Field(gt=0), LATER_CONSOLIDATE, WITHOUT_MIXTURE, RETRAINS] = 5.0
    """Logits are divided by this while the classifier is retrained on balanced classes."""

    def start(self, model: Model, features: Features) -> None:
        if self.session.number == 1:
            return
        if model.head.can_restart and self.balancing == "retrain":
            model.head.restart(self.session, model.width)
        # One output for each incoming class, new or not, and output 0 for all the others.
        is_incoming = self.session.is_incoming
        self.auxiliary_labels = is_incoming.cumsum(dim=0) * is_incoming
        self.auxiliary = nn.Linear(model.extractor.width, int(is_incoming.sum()) + 1, bias=False)

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        logits = self.auxiliary(output.features[:, model.frozen_width :])
        targets = self.auxiliary_labels[batch.labels]
        if self.session.settings.mixture.enabled and self.exemplars_as_other:
            # As for old classes, the new extractor learns to stand back for old domains, which have their components.
            targets = targets * ~batch.is_exemplar
        return {"auxiliary": self.auxiliary_weight * F.cross_entropy(logits, targets)}

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        if self.session.number == 1 or not head.can_restart:  # a mixture balances itself
            return
        if self.balancing == "align":
            align_weights(head, self.session)
        else:
            self._retrain(head, features, kept)

    def _retrain(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """With each class cut to the smallest one's size."""
        labels = self.session.labels
        by_class = [(labels == label).nonzero()[:, 0] for label in range(self.session.classes)]
        if not (smallest := min(map(len, by_class))):
            return
        balanced = torch.cat([rows[torch.randperm(len(rows))[:smallest]] for rows in by_class])
        if self.session.settings.memory.balance == "session" and self.session.classes_in(labels[kept]).all():
            # The memory is even over domains too. Repeated, it gives as many steps.
            balanced = kept.repeat(max(1, len(balanced) // len(kept)))
        head.restart(self.session, features.shape[1])

        def losses(batch: Batch) -> dict[str, Tensor]:
            return {"retraining": F.cross_entropy(head.logits(batch.inputs) / self.temperature, batch.labels)}

        train_on_features(self.session, features, Phase(losses, [*head.parameters()], RETRAINING, balanced))

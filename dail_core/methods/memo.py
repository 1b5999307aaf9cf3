"""MEMO (Zhou et al., 2023): DER with a shared trunk, and WA's alignment in place of retraining."""

from typing import Annotated, cast

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail_core.growth.shared_trunk import SharedTrunk
from dail_core.heads.base import Features, Head
from dail_core.methods.base import Method
from dail_core.methods.wa import align_weights
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT


class Memo(Method):
    title = "MEMO"
    growth_type = SharedTrunk
    replayable = True

    auxiliary_weight: Annotated[float, Field(ge=0), LATER_FIT] = 1.0
    """The weight of the loss of a second head, which reads the newest branch alone."""
    freeze_trunk: Annotated[bool, LATER_FIT] = False
    """The trunk trains in the first session only, so that the frozen branches' features stay as they were."""

    def start(self, model: Model, features: Features) -> None:
        if self.session.number == 1:
            return
        network = cast(SharedTrunk, model.extractor)
        if self.freeze_trunk:
            network.freeze_trunk()
        # One output for each incoming class, and output 0 for every exemplar.
        self.auxiliary_labels = self.session.is_incoming.cumsum(dim=0)
        self.auxiliary = nn.Linear(network.backbone.width, int(self.auxiliary_labels[-1]) + 1, bias=False)

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        logits = self.auxiliary(output.features[:, -self.auxiliary.in_features :])
        targets = self.auxiliary_labels[batch.labels] * ~batch.is_exemplar
        return {"auxiliary": self.auxiliary_weight * F.cross_entropy(logits, targets)}

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        align_weights(head, self.session)

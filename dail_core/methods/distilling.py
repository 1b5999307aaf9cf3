"""What UCIR, PODNet and GeoDL share: imprinted cosine weights, and features held to the last session's."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.base import Features, Head
from dail_core.heads.cosine import CosineHead
from dail_core.methods.base import Method
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch


class Distilling(Method):
    head_type: ClassVar[type[Head]] = CosineHead

    def start(self, model: Model, features: Features) -> None:
        session = self.session
        # The originals count new classes, of which a session of new domains has none.
        self.incoming_classes = int(session.is_incoming.sum())
        if isinstance(model.head, CosineHead) and 0 < session.old_classes < session.classes:
            model.head.imprint(session, features())

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        return self.later_losses(model, output, batch) if self.session.number > 1 else {}

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """From the second session on."""
        raise NotImplementedError

    def distilled(self, drifts: Tensor, batch: Batch, classes: int) -> Tensor:
        """The batch's mean drift, which weighs more the more `classes` there are to protect."""
        if self.session.settings.method.distil_on == "memory":
            drifts = drifts * batch.is_exemplar
        return drifts.mean().mul((classes / self.incoming_classes) ** 0.5)


def cosine_drift(new: Tensor, old: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(new, old)


def feature_maps(output: Output) -> tuple[Tensor, ...]:
    """A backbone without maps has its features as one map of one pixel."""
    return output.maps or (output.features[..., None, None],)

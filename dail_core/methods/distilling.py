"""What methods share that hold the model to the one that the last session left."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.base import Features, Head
from dail_core.heads.cosine import CosineHead
from dail_core.methods.base import Method
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT


class Distilling(Method):
    distil_on: Annotated[Literal["all", "memory"] | None, LATER_FIT] = None
    """The images on which the model is held to the old one. Unset: memory if a class returns, else all."""

    def start(self, model: Model, features: Features) -> None:
        # The originals count new classes, of which a session of new domains has none.
        self.incoming_classes = int(self.session.is_incoming.sum())

    def mean_drift(self, drifts: Tensor, batch: Batch) -> Tensor:
        return (drifts * batch.is_exemplar if self.distil_on == "memory" else drifts).mean()


class LogitDistilling(Distilling):
    """Hinton's distillation, mixed with the head's loss by the old classes' share."""

    needs_old_logits = True
    replayable = True

    temperature: Annotated[float, Field(gt=0), LATER_FIT] = 2.0
    """Both models' logits are divided by this for distillation."""

    def weights(self) -> tuple[float, float]:
        """Of the head's loss and of distillation, from the second session on."""
        # The old classes' share of all where only new ones arrive, and a half where only known ones do.
        share = self.session.old_classes / (self.session.old_classes + self.incoming_classes)
        return 1 - share, share

    def distillation(self, logits: Tensor, old_logits: Tensor, batch: Batch) -> Tensor:
        """Over the old model's classes, without a factor T²."""
        targets = (old_logits / self.temperature).softmax(dim=1)
        drifts = F.cross_entropy(logits[:, : targets.shape[1]] / self.temperature, targets, reduction="none")
        return self.mean_drift(drifts, batch)

    def head_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        weight = self.weights()[0] if self.session.number > 1 else 1
        return {name: weight * loss for name, loss in super().head_losses(model, output, batch).items()}

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        logits = model.head.logits(output.features)
        return {"logits": self.weights()[1] * self.distillation(logits, batch.old_logits, batch)}


class FeatureDistilling(Distilling):
    """UCIR, PODNet and GeoDL: imprinted cosine weights, and features held to the last session's."""

    head_type: ClassVar[type[Head]] = CosineHead

    def start(self, model: Model, features: Features) -> None:
        super().start(model, features)
        if 0 < self.session.old_classes < self.session.classes:
            model.head.begin_new_classes(self.session, features)

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        return self.later_losses(model, output, batch) if self.session.number > 1 else {}

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """From the second session on."""
        raise NotImplementedError

    def distilled(self, drifts: Tensor, batch: Batch, classes: int) -> Tensor:
        """The batch's mean drift, which weighs more the more `classes` there are to protect."""
        return self.mean_drift(drifts, batch).mul((classes / self.incoming_classes) ** 0.5)


def cosine_drift(new: Tensor, old: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(new, old)


def feature_maps(output: Output) -> tuple[Tensor, ...]:
    """A backbone without maps has its features as one map of one pixel."""
    return output.maps or (output.features[..., None, None],)

"""UCIR (Hou et al., 2019): a cosine classifier, the less-forget constraint and margin ranking."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

from dail_core.methods.distilling import FeatureDistilling, cosine_drift
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT


class Ucir(FeatureDistilling):
    title = "UCIR"
    needs_old_features = True
    replayable = True

    less_forget_weight: Annotated[float, Field(ge=0), LATER_FIT] = 5.0
    """λ_base, which is multiplied by √(old classes / incoming classes). 10 on ImageNet."""
    ranking_weight: Annotated[float, Field(ge=0), LATER_FIT] = 1.0
    """The weight of the margin ranking loss."""
    ranking_margin: Annotated[float, Field(ge=0, le=2), LATER_FIT] = 0.5
    """By how much an old class's cosine should exceed those of new classes."""
    ranking_rivals: Annotated[int, Field(ge=1), LATER_FIT] = 2
    """K, how many of the highest-scoring new classes an old class is ranked against."""

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        session = self.session
        drift = self.distilled(cosine_drift(output.features, batch.old_features), batch, session.old_classes)
        losses = {"less_forget": self.less_forget_weight * drift}
        if rivals := min(self.ranking_rivals, session.classes - session.old_classes):
            cosines = model.head.scores(output.features)
            hardest = cosines[:, session.old_classes :].topk(rivals, dim=1).values
            shortfall = (self.ranking_margin - cosines.gather(1, batch.labels[:, None]) + hardest).relu()
            is_old = batch.labels < session.old_classes
            ranking = (shortfall.mean(dim=1) * is_old).sum() / is_old.sum().clamp(min=1)
            losses["ranking"] = self.ranking_weight * ranking
        return losses

"""UCIR (Hou et al., 2019): a cosine classifier, the less-forget constraint and margin ranking."""

from torch import Tensor

from dail_core.methods.distilling import Distilling, cosine_drift
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch


class Ucir(Distilling):
    needs_old_features = True
    replayable = True

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        session, settings = self.session, self.session.settings.method
        drift = self.distilled(cosine_drift(output.features, batch.old_features), batch, session.old_classes)
        losses = {"less_forget": settings.less_forget_weight * drift}
        if rivals := min(settings.ranking_rivals, session.classes - session.old_classes):
            cosines = model.head.scores(output.features)
            hardest = cosines[:, session.old_classes :].topk(rivals, dim=1).values
            shortfall = (settings.ranking_margin - cosines.gather(1, batch.labels[:, None]) + hardest).relu()
            is_old = batch.labels < session.old_classes
            ranking = (shortfall.mean(dim=1) * is_old).sum() / is_old.sum().clamp(min=1)
            losses["ranking"] = settings.ranking_weight * ranking
        return losses

"""PODNet (Douillard et al., 2020): distillation of pooled feature maps, and a local-similarity classifier."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.base import Head
from dail_core.heads.local_similarity import LocalSimilarityHead
from dail_core.methods.distilling import Distilling, cosine_drift, feature_maps
from dail_core.methods.retraining import retrain
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch


class Podnet(Distilling):
    head_type = LocalSimilarityHead
    needs_old_features = True
    needs_old_summary = True
    replayable = True

    def summarise(self, output: Output) -> Tensor:
        return torch.cat([*map(_pooled, feature_maps(output))], dim=1)

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        classes, settings = self.session.classes, self.session.settings.method
        stages = [*map(_pooled, feature_maps(output))]
        old_stages = batch.old_summary.split([stage.shape[1] for stage in stages], dim=1)
        distances = torch.stack([(new - old).norm(dim=1) for new, old in zip(stages, old_stages, strict=True)])
        flat = cosine_drift(output.features, batch.old_features)
        return {
            "spatial": settings.spatial_weight * self.distilled(distances.mean(dim=0), batch, classes),
            "flat": settings.flat_weight * self.distilled(flat, batch, classes),
        }

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """Tunes every proxy on the new memory, unless that lacks a class. A mixture balances itself."""
        session, labels = self.session, self.session.labels
        if session.number > 1 and isinstance(head, LocalSimilarityHead) and session.classes_in(labels[kept]).all():
            rates = [session.settings.method.tuning_lr] * session.settings.method.tuning_epochs
            retrain(head.weight, kept, rates, lambda rows: head.classification_loss(features[rows], labels[rows]))


def _pooled(feature_map: Tensor) -> Tensor:
    """Each channel's energy along its rows and along its columns, as one unit vector."""
    energy = feature_map.float().square()
    return F.normalize(torch.cat([energy.sum(dim=3), energy.sum(dim=2)], dim=2).flatten(1), dim=1)

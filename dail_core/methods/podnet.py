"""PODNet (Douillard et al., 2020): distillation of pooled feature maps, and a local-similarity classifier."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.heads.base import Head
from dail_core.heads.local_similarity import LocalSimilarityHead
from dail_core.methods.distilling import FeatureDistilling, cosine_drift, feature_maps
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.optimisation.loop import train_on_features
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch
from dail_core.settings.mixture import WITHOUT_MIXTURE
from dail_core.settings.section import LATER_CONSOLIDATE, LATER_FIT


class Podnet(FeatureDistilling):
    title = "PODNet"
    head_type = LocalSimilarityHead
    needs_old_features = True
    needs_old_summary = True
    replayable = True

    spatial_weight: Annotated[float, Field(ge=0), LATER_FIT] = 3.0
    """The weight of pooled feature maps, multiplied by √(classes / incoming classes). 8 on ImageNet."""
    flat_weight: Annotated[float, Field(ge=0), LATER_FIT] = 1.0
    """The weight of the final features, multiplied likewise. 10 on ImageNet."""
    tuning_epochs: Annotated[int, Field(ge=0), LATER_CONSOLIDATE, WITHOUT_MIXTURE] = 20
    """Passes over the new memory that tune the classifier alone. 0 skips them."""
    tuning_lr: Annotated[float, Field(gt=0), LATER_CONSOLIDATE, WITHOUT_MIXTURE] = 0.05
    """The learning rate of those passes. 0.01 on ImageNet."""

    def summarise(self, output: Output) -> Tensor:
        return torch.cat([*map(_pooled, feature_maps(output))], dim=1)

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        classes = self.session.classes
        stages = [*map(_pooled, feature_maps(output))]
        old_stages = batch.old_summary.split([stage.shape[1] for stage in stages], dim=1)
        distances = torch.stack([(new - old).norm(dim=1) for new, old in zip(stages, old_stages, strict=True)])
        flat = cosine_drift(output.features, batch.old_features)
        return {
            "spatial": self.spatial_weight * self.distilled(distances.mean(dim=0), batch, classes),
            "flat": self.flat_weight * self.distilled(flat, batch, classes),
        }

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """Tunes every proxy on the new memory, unless that lacks a class. A mixture balances itself."""
        session, weights = self.session, head.class_weights()
        if session.number > 1 and weights is not None and session.classes_in(session.labels[kept]).all():
            tuning = Optimisation(self.tuning_epochs, self.tuning_lr)
            train_on_features(session, features, Phase(lambda it: head.losses(it.inputs, it), [weights], tuning, kept))


def _pooled(feature_map: Tensor) -> Tensor:
    """Each channel's energy along its rows and along its columns, as one unit vector."""
    energy = feature_map.float().square()
    return F.normalize(torch.cat([energy.sum(dim=3), energy.sum(dim=2)], dim=2).flatten(1), dim=1)

"""GeoDL (Simon, Koniusz and Harandi, 2021): distillation along the geodesic between two feature subspaces."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from dail_core.methods.distilling import FeatureDistilling, cosine_drift, feature_maps
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch
from dail_core.settings.section import LATER_FIT

POOLED_SIDE = 2
_TINY = 1e-12


class Geodl(FeatureDistilling):
    """Not replayable: on a GPU, torch's decompositions wait for the device."""

    title = "GeoDL"
    needs_old_summary = True

    geodesic_weight: Annotated[float, Field(ge=0), LATER_FIT] = 6.0
    """λ_base, which is multiplied by √(old classes / incoming classes). 10 on ImageNet."""

    def summarise(self, output: Output) -> Tensor:
        last = feature_maps(output)[-1].float()
        return F.normalize(F.adaptive_avg_pool2d(last, min(POOLED_SIDE, last.shape[2])).flatten(1), dim=1)

    def later_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        new, old = self.summarise(output), batch.old_summary
        # Subspaces of the full width would give Q = I, which is only UCIR's term.
        rank = min(len(new) - 2, new.shape[1] // 2)
        if rank < 1:
            return {"geodesic": new.new_zeros(())}
        root = kernel_root(*principal_bases(torch.stack([old, new.detach()]), rank)).to(new)
        drift = self.distilled(cosine_drift(new @ root, old @ root), batch, self.session.old_classes)
        return {"geodesic": self.geodesic_weight * drift}


def principal_bases(vectors: Tensor, rank: int) -> Tensor:
    """From (sets, vectors, width), each set's leading right singular vectors as (sets, width, rank).

    Each vector is centred by its own mean, as in the authors' code. The small Gram matrix stands in for an SVD.
    """
    # A diverged network must reach the loop as a loss that is not finite, not as an error from LAPACK.
    centred = (vectors - vectors.mean(dim=2, keepdim=True)).nan_to_num().double()
    energies, mixes = torch.linalg.eigh(centred @ centred.mT)
    bases: Tensor = centred.mT @ (mixes[..., -rank:] * energies[:, None, -rank:].clamp(min=_TINY).rsqrt())
    return bases


def kernel_root(start: Tensor, end: Tensor) -> Tensor:
    """R with R Rᵀ = Q = ∫₀¹ Φ(t) Φ(t)ᵀ dt, where Φ is the geodesic between the spans of two orthonormal bases.

    Each principal vector turns through its angle ω in a plane. There, Q has the eigenvalue (1 + sin ω / ω) / 2 along
    the sum of the two ends and (1 − sin ω / ω) / 2 along their difference, so Q itself is never formed.
    """
    left, cosines, right = torch.linalg.svd(start.T @ end)
    first, last, cosines = start @ left, end @ right.T, cosines.clamp(max=1)
    sinc = torch.sinc(cosines.acos() / math.pi)
    along, across = (1 + sinc) / (1 + cosines), (1 - sinc) / (1 - cosines).clamp(min=_TINY)
    return torch.cat([(first + last) * along.sqrt(), (first - last) * across.sqrt()], dim=1) / 2

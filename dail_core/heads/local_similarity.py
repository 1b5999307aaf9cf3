"""PODNet's classifier: several proxies for each class, trained with the NCA loss."""

import torch
from torch import Tensor

from dail_core.heads.cosine import CosineHead
from dail_core.session import Batch

K_MEANS_ROUNDS = 20


class LocalSimilarityHead(CosineHead):
    title = "local similarity"
    proxies = 10

    def scores(self, features: Tensor) -> Tensor:
        similarities = 2 * self._cosines(features) - 2
        return (similarities.softmax(dim=2) * similarities).sum(dim=2)

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        """NCA as the authors' code has it: no margin or hinge, and 1 in the true class's place in the sum."""
        logits = self.logits(features)
        gaps = logits - logits.amax(dim=1, keepdim=True)
        own = batch.labels[:, None]
        return {
            "classification": (gaps.scatter(1, own, 0.0).logsumexp(dim=1, keepdim=True) - gaps.gather(1, own)).mean()
        }

    def _centres(self, units: Tensor) -> Tensor:
        """By k-means. A class with fewer images than proxies has some centres twice."""
        from scipy.cluster.vq import kmeans2

        points = units.cpu().double()
        distinct = points.unique(dim=0)
        starts = distinct[torch.randperm(len(distinct))[: self.proxies]]
        centres, _ = kmeans2(points.numpy(), starts.numpy(), K_MEANS_ROUNDS, minit="matrix", check_finite=False)
        return torch.from_numpy(centres)[torch.arange(self.proxies) % len(centres)].to(units)

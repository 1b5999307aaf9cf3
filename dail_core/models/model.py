"""The part of a model that trains."""

import torch
from torch import Tensor, nn

from dail_core.heads.base import Head
from dail_core.models.extractor import Extractor, Output
from dail_core.models.frozen import mixed_precision
from dail_core.session import Batch


class Model(nn.Module):
    """The newest extractor and the head. Frozen extractors run ahead of the steps, and only their features come in."""

    def __init__(self, extractor: Extractor, head: Head, frozen_width: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.extractor, self.head = extractor, head
        self.frozen_width, self.dtype = frozen_width, dtype

    @property
    def width(self) -> int:
        return self.frozen_width + self.extractor.width

    def forward(self, inputs: Tensor, old_features: Tensor) -> Output:
        with mixed_precision(inputs.device, self.dtype):
            output: Output = self.extractor(inputs)
        return output._replace(features=self.join(output.features.float(), old_features))

    def logits(self, batch: Batch) -> Tensor:
        """Runs a batch through the network and the head."""
        return self.head.logits(self(batch.inputs, batch.old_features).features)

    def join(self, own_features: Tensor, old_features: Tensor) -> Tensor:
        return torch.cat([old_features, own_features], dim=1) if self.frozen_width else own_features

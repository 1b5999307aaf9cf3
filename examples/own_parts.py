"""A method and a backbone of one's own."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from dail.parts import Batch, Extractor, Method, Model, Output


class Anchor(Method):
    """Holds the exemplars' features where the last session left them."""

    strength: Annotated[float, Field(ge=0)] = 1.0

    needs_old_features = True

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        if self.session.number == 1:
            return {}
        drift = 1 - F.cosine_similarity(output.features, batch.old_features)
        return {"anchor": self.strength * (drift * batch.is_exemplar).mean()}


class Perceptron(Extractor):
    width: int = 64

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(3 * image_size**2, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, self.width)
        )

    def forward(self, inputs: Tensor) -> Output:
        return Output(self.layers(inputs))

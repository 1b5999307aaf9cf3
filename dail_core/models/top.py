"""What takes a frozen pretrained network's features."""

from torch import Tensor, nn

from dail_core.models.extractor import Extractor, Output


def top_network(inputs: int, *widths: int) -> Extractor:
    return TopNetwork(inputs, *widths) if widths else Unchanged(inputs)


class Unchanged(Extractor):
    """Passes them on, for a method that trains nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, inputs: Tensor) -> Output:
        return Output(inputs)


class TopNetwork(Extractor):
    """Two layers. It ends without a ReLU, so its own features cover the whole sphere."""

    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(inputs, hidden, bias=False), nn.BatchNorm1d(hidden))
        self.second = nn.Sequential(nn.Linear(hidden, width, bias=False), nn.BatchNorm1d(width))
        self.width = width

    def forward(self, inputs: Tensor) -> Output:
        hidden = self.first(inputs)
        return Output(self.second(hidden.relu()), (hidden[:, :, None, None],))

"""What the loop asks of a network that grows."""

from typing import ClassVar

from torch import nn

from dail_core.models.extractor import Extractor


class Growth(Extractor):
    """Made from a backbone, as the first session's network. A stored one is made likewise, grown, and then loaded."""

    title: ClassVar[str] = ""

    def __init__(self, backbone: Extractor) -> None:
        super().__init__()

    def grow(self) -> None:
        """Called before each later session. It keeps `width` up to date."""

    def pieces(self) -> list[nn.Module]:
        """All that has to be stored. Each is a file of its own, so one that has not changed is stored once."""
        raise NotImplementedError

"""What the loop asks of a method. With nothing overridden, it is Replay."""

from typing import ClassVar

from torch import Tensor, nn

from dail_core.heads.base import Features, Head
from dail_core.heads.linear import LinearHead
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.session import Batch, Session


class Method(nn.Module):
    """Made anew for each stage. Parameters of its own train with the model, and are dropped after the session."""

    head_type: ClassVar[type[Head]] = LinearHead
    """Used unless the mixture is enabled."""
    keeps_extractors: ClassVar[bool] = False
    """Freeze each session's extractor and go on with a copy beside it."""
    needs_old_features: ClassVar[bool] = False
    """Fill `batch.old_features` from the second session on."""
    needs_old_summary: ClassVar[bool] = False
    """Fill `batch.old_summary` from the second session on."""
    replayable: ClassVar[bool] = False
    """`losses` keeps to fixed shapes and never reads a tensor's value, so that a CUDA graph can replay it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    @property
    def needs_old_extractors(self) -> bool:
        own = self.keeps_extractors or self.needs_old_features or self.needs_old_summary
        return own or self.session.settings.mixture.enabled

    def start(self, model: Model, features: Features) -> None:
        """Called once the head has grown, before the first epoch."""

    def summarise(self, output: Output) -> Tensor:
        """One row for each image: what the method distils besides the features."""
        raise NotImplementedError

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, by name, that are added to the head's."""
        return {}

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """Called with the features of the session's images, once those at `kept` have been picked for the memory."""

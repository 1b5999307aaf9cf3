"""What the loop asks of a method. With nothing overridden, it is Replay."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dail_core.errors import BadInput
from dail_core.growth.base import Growth
from dail_core.heads.base import Features, Head
from dail_core.heads.linear import LinearHead
from dail_core.models.extractor import Output
from dail_core.models.model import Model
from dail_core.optimisation.optimisers import make_optimiser
from dail_core.optimisation.phase import Phase, check_losses
from dail_core.optimisation.plan import Optimisation
from dail_core.session import Batch, Images, Session
from dail_core.settings.section import Acts


class Method(nn.Module):
    """Made anew for each stage. Parameters of its own train with the model, and are dropped after the session."""

    title: ClassVar[str] = ""
    """Its name in tables and plots. Unset: the name of its class."""
    table_bound: ClassVar[Literal["lower", "upper"] | None] = None
    """Tables and plots show it as that bound."""

    head_type: ClassVar[type[Head]] = LinearHead
    """Used unless the mixture is enabled, or `method.head` names another."""
    keeps_extractors: ClassVar[bool] = False
    """Freeze each session's extractor and go on with a copy beside it."""
    trains_alone: ClassVar[bool] = False
    """With that, training sees only the copy's features. Those of all come together once it is fitted."""
    growth_type: ClassVar[type[Growth] | None] = None
    """Or let the one extractor grow in this way."""
    trains_network: ClassVar[bool] = True
    """If not, there are no phases, and a closed-form head learns from the backbone's features as they are."""
    trains_once: ClassVar[bool] = False
    """Only the first session has phases."""
    later_phases: ClassVar[tuple[str, ...]] = ()
    """For progress and estimates: the attributes that give later sessions' further phases, as shares of the epochs."""
    passes_over_memory: ClassVar[bool] = True
    """Likewise: whether an epoch holds the exemplars too."""

    needs_old_features: ClassVar[bool] = False
    needs_old_summary: ClassVar[bool] = False
    needs_old_logits: ClassVar[bool] = False
    """These three fill their field of each batch, from the second session on."""
    needs_images: ClassVar[bool] = False
    """It cannot work on a frozen network's features."""
    refuses_mixture: ClassVar[str] = ""
    """Why the mixture has no meaning with it, if so, as the rest of a sentence that starts with its name."""
    replayable: ClassVar[bool] = False
    """Its steps keep to fixed shapes, read no tensor's value and change state in place, as a CUDA graph needs."""
    shares_batches: ClassVar[bool] = True
    """Several workers can each take a part of every batch: its steps keep no state that depends on their images."""

    default_settings: ClassVar[Mapping[str, Any]] = {}
    """Other defaults for the run's settings, under their dotted names."""
    fixed_settings: ClassVar[Mapping[str, Any]] = {}
    """Values that hold whatever the run gives."""
    ignored_settings: ClassVar[tuple[str, ...]] = ()
    """Those that have no effect under it, and so cannot be swept."""
    borrowed_settings: ClassVar[Mapping[str, Acts]] = {}
    """Settings of other sections that it reads as attributes, with the stages in which it does."""

    images: Images
    """While fitting: draws batches from the session's images."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.carried = dict(session.carried)
        """Tensors that are saved with each stage and checkpoint, and handed on to the next."""
        self.per_image = dict(session.per_image)
        """Likewise, with a row for each of the session's images. Exemplars keep theirs; incoming images get zeros."""

    def start(self, model: Model, features: Features) -> None:
        """Called once the head has grown, before the first epoch."""

    def phases(self, model: Model) -> Iterable[Phase]:
        """Trained in turn. A generator goes on only once its last phase has been trained."""
        yield self.main_phase(model)

    def main_phase(self, model: Model) -> Phase:
        """All parameters, on `head_losses` and `losses`, as the `train` settings say."""
        return Phase(
            lambda batch: self.all_losses(model, model(batch.inputs, batch.old_features), batch),
            [*model.parameters(), *self.parameters()],
            Optimisation.of(self.session.settings.train),
            make_optimiser=lambda parameters, plan: self.make_optimiser(model, parameters, plan),
            after_step=lambda: self.after_step(model),
        )

    def all_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        losses = self.head_losses(model, output, batch)
        check_losses(losses)
        check_losses(own := self.losses(model, output, batch))
        for name, loss in own.items():
            losses[name] = losses[name] + loss if name in losses else loss
        return losses

    def make_optimiser(self, model: Model, parameters: Sequence[nn.Parameter], plan: Optimisation) -> Optimizer:
        """The schedule scales the rate that each of its groups starts with."""
        return make_optimiser(parameters, plan, model.extractor)

    def summarise(self, output: Output) -> Tensor:
        """One row for each image: what the method distils besides the features."""
        raise BadInput(f"{type(self).__name__} sets needs_old_summary, so it needs a method summarise(output).")

    def head_losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """The head's own terms, for a method that weighs or replaces them."""
        return model.head.losses(output.features, batch)

    def losses(self, model: Model, output: Output, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, by name, that are added to the head's."""
        return {}

    def after_step(self, model: Model) -> None:
        """Called after each update of the main phase, while the parameters still have their gradients."""

    def after_training(self, model: Model) -> None:
        """Called after the last phase, with the model in evaluation mode."""

    def choose_exemplars(self) -> Tensor | None:
        """The places of the new memory among the session's images. None leaves them to `memory.selection`."""
        return None

    def checked_exemplars(self) -> Tensor | None:
        places, images = self.choose_exemplars(), len(self.session.labels)
        is_list = isinstance(places, Tensor) and places.dim() == 1 and places.dtype == torch.int64
        if places is not None and not (is_list and ((places >= 0) & (places < images)).all()):
            raise BadInput(
                f"{type(self).__name__}.choose_exemplars has to give an int64 tensor of places below {images}."
            )
        return places

    def finish(self, head: Head, features: Tensor, kept: Tensor) -> None:
        """Called with the features of the session's images, once those at `kept` have been picked for the memory."""

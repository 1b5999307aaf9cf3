"""ER, as in Buzzega et al. (2020): a draw from a reservoir joins every batch."""

from dataclasses import replace

from torch import Tensor

from dail_core.methods.drawing import Drawing, joined
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase
from dail_core.session import Batch


class Er(Drawing):
    title = "ER"
    default_settings = {"mixture.priors": "equal"}  # the session's counts are not those of its batches

    def main_phase(self, model: Model) -> Phase:
        plain = super().main_phase(model)

        def losses(batch: Batch) -> dict[str, Tensor]:
            _, drawn = self.draw(batch)
            self.reservoir.offer(batch.places)
            return plain.losses(Batch(*map(joined, batch, drawn)))

        return replace(plain, losses=losses) if self.size else plain

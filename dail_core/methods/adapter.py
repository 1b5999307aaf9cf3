"""First-session adaptation, as in APER (Zhou et al., 2024) and RanPAC: train once, then only read the network out."""

from collections.abc import Iterable

from dail_core.growth.adapter import Adapted
from dail_core.heads.cosine import CosineHead
from dail_core.methods.base import Method
from dail_core.models.model import Model
from dail_core.optimisation.phase import Phase


class Adapter(Method):
    title = "Adapter"
    head_type = CosineHead
    growth_type = Adapted
    needs_images = True
    trains_once = True
    refuses_mixture = "drops the head that it trains, and predicts by method.read_out"
    default_settings = {
        "method.read_out": "mda",
        "data.augment": "domainnet",
        "train.epochs": 20,
        "train.lr": 0.01,
        "train.schedule": "cosine",
        "train.batch_size": 48,
    }
    fixed_settings = {"memory.size": 0}
    ignored_settings = ("memory.per_class", "memory.balance", "memory.selection", "memory.shift")

    def phases(self, model: Model) -> Iterable[Phase]:
        return super().phases(model) if self.session.number == 1 else ()

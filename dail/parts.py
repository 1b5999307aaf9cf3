"""What a method, head, backbone, memory rule or augmentation of your own builds on."""

from typing import TYPE_CHECKING, Any

from dail_core.augmentations.base import Augmentation, as_floats
from dail_core.growth.base import Growth
from dail_core.heads.base import Features, Grouping, Head
from dail_core.heads.by_arrival import ByArrivalHead
from dail_core.heads.closed_form import ClosedFormHead
from dail_core.heads.corrected import CorrectedHead
from dail_core.heads.cosine import CosineHead
from dail_core.heads.linear import LinearHead
from dail_core.heads.local_similarity import LocalSimilarityHead
from dail_core.memory.base import MemoryRule
from dail_core.memory.reservoir import Reservoir, reservoir_exemplars
from dail_core.methods.base import Method
from dail_core.methods.closed_form import ClosedForm
from dail_core.methods.der import Der
from dail_core.methods.distilling import FeatureDistilling, LogitDistilling, cosine_drift, feature_maps
from dail_core.methods.drawing import Drawing, joined
from dail_core.methods.geodl import Geodl
from dail_core.methods.memoryless import MEMORY_RULE, Memoryless
from dail_core.methods.meta_dr import MetaDr
from dail_core.methods.podnet import Podnet
from dail_core.methods.transforms import TRANSFORM_SETS, random_domain
from dail_core.methods.ucir import Ucir
from dail_core.methods.wa import align_weights
from dail_core.models.extractor import Extractor, Output
from dail_core.models.model import Model
from dail_core.models.sensitivity import squared_gradients
from dail_core.optimisation.loop import train_on_features
from dail_core.optimisation.phase import Phase
from dail_core.optimisation.plan import Optimisation
from dail_core.registry.loading import built_in_class
from dail_core.session import Batch, Session
from dail_core.settings.mixture import WITH_MIXTURE, WITHOUT_MIXTURE
from dail_core.settings.section import CONSOLIDATE, FIT, LATER_CONSOLIDATE, LATER_FIT, Acts, Needs
from dail_core.settings.train import epochs_for

__all__ = [
    "CONSOLIDATE",
    "FIT",
    "LATER_CONSOLIDATE",
    "LATER_FIT",
    "MEMORY_RULE",
    "TRANSFORM_SETS",
    "WITHOUT_MIXTURE",
    "WITH_MIXTURE",
    "Acts",
    "Augmentation",
    "Batch",
    "ByArrivalHead",
    "ClosedForm",
    "ClosedFormHead",
    "CorrectedHead",
    "CosineHead",
    "Der",
    "Drawing",
    "Extractor",
    "FeatureDistilling",
    "Features",
    "Geodl",
    "Grouping",
    "Growth",
    "Head",
    "LinearHead",
    "LocalSimilarityHead",
    "LogitDistilling",
    "MemoryRule",
    "Memoryless",
    "MetaDr",
    "Method",
    "Model",
    "Needs",
    "Optimisation",
    "Output",
    "Phase",
    "Podnet",
    "Reservoir",
    "Session",
    "Ucir",
    "align_weights",
    "as_floats",
    "cosine_drift",
    "epochs_for",
    "feature_maps",
    "joined",
    "random_domain",
    "reservoir_exemplars",
    "squared_gradients",
    "train_on_features",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Every other built-in part, by the name of its class."""
        if found := built_in_class(name):
            return found
        raise AttributeError(f"module 'dail.parts' has no attribute {name!r}")

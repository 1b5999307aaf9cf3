"""What a method or a backbone of your own builds on."""

from dail_core.heads.base import Features, Head
from dail_core.heads.cosine import CosineHead
from dail_core.heads.linear import LinearHead
from dail_core.heads.local_similarity import LocalSimilarityHead
from dail_core.methods.base import Method
from dail_core.methods.der import Der
from dail_core.methods.geodl import Geodl
from dail_core.methods.meta_dr import MetaDr
from dail_core.methods.podnet import Podnet
from dail_core.methods.ucir import Ucir
from dail_core.models.extractor import Extractor, Output
from dail_core.models.model import Model
from dail_core.session import Batch, Session

__all__ = [
    "Batch",
    "CosineHead",
    "Der",
    "Extractor",
    "Features",
    "Geodl",
    "Head",
    "LinearHead",
    "LocalSimilarityHead",
    "MetaDr",
    "Method",
    "Model",
    "Output",
    "Podnet",
    "Session",
    "Ucir",
]

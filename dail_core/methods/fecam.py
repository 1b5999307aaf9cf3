"""FeCAM (Goswami et al., 2023), on a network's features as they are."""

from dail_core.heads.fecam import FecamHead
from dail_core.methods.closed_form import ClosedForm


class Fecam(ClosedForm):
    title = "FeCAM"
    head_type = FecamHead

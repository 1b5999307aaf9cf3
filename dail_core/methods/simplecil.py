"""SimpleCIL (Zhou et al., 2024): class means of a network's features as they are."""

from dail_core.heads.simplecil import SimplecilHead
from dail_core.methods.closed_form import ClosedForm


class Simplecil(ClosedForm):
    title = "SimpleCIL"
    head_type = SimplecilHead

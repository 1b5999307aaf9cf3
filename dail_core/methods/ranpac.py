"""RanPAC (McDonnell et al., 2023), on a network's features as they are."""

from dail_core.heads.ranpac import RanpacHead
from dail_core.methods.closed_form import ClosedForm


class Ranpac(ClosedForm):
    title = "RanPAC"
    head_type = RanpacHead

"""The paper's mixture in closed form, on a network's features as they are."""

from dail_core.heads.mda import MdaHead
from dail_core.methods.closed_form import ClosedForm


class Mda(ClosedForm):
    title = "MDA"
    head_type = MdaHead

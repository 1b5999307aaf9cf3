"""Herding, evenly over the sessions that brought a group's images."""

from torch import Tensor

from dail_core.memory.herding import Herding
from dail_core.session import Session


class HerdingBySession(Herding):
    title = "herding by session"

    def groupings(self, session: Session, components: Tensor) -> list[Tensor]:
        return [*super().groupings(session, components), session.arrivals]

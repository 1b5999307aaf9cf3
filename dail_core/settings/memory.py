"""The exemplars that are kept between sessions."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import CONSOLIDATE, LATER_FIT, Needs, Section

PIXELS = Needs("model.frozen = false", lambda run: not run.model.frozen)


class MemorySettings(Section):
    size: Annotated[int, Field(ge=0, le=10_000_000), CONSOLIDATE] = 2000
    """How many exemplars are kept in all, shared evenly between classes."""

    per_class: Annotated[int | None, Field(ge=1), CONSOLIDATE] = None
    """A cap on each class's exemplars, for protocols whose memory grows with the classes."""

    balance: Annotated[Literal["component", "class", "session"], CONSOLIDATE] = "component"
    """Groups that share a class's quota: components (Sec. 3.4), sessions of arrival, or none (class, if no mixture)."""

    selection: Annotated[str, CONSOLIDATE] = "herding_by_session"
    """The rule that picks exemplars, built in or your own. Unset: herding_by_session in components, else herding."""

    shift: Annotated[int, Field(ge=0, le=512), LATER_FIT, PIXELS] = 0
    """Our variant: the network in training sees each exemplar moved by up to so many pixels, anew in every epoch."""

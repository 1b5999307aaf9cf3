"""The exemplars that are kept between sessions."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import CONSOLIDATE, Section


class MemorySettings(Section):
    size: Annotated[int, Field(ge=0, le=10_000_000), CONSOLIDATE] = 2000
    """How many exemplars are kept in all, shared evenly between classes."""

    per_class: Annotated[int | None, Field(ge=1), CONSOLIDATE] = None
    """A cap on each class's exemplars, for protocols whose memory grows with the classes."""

    balance: Annotated[Literal["component", "class", "session"], CONSOLIDATE] = "component"
    """Groups that share a class's quota: components (Sec. 3.4), sessions of arrival, or none (class, if no mixture)."""

    selection: Annotated[Literal["random", "herding"], CONSOLIDATE] = "random"
    """How exemplars are picked within a group. Unset: random within components, herding otherwise."""

"""Which images a run sees, and in which order."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, MayBePath, Section

BUILT_IN_SOURCES = ("digits",)
BUILT_IN_SPLITS = ("NC", "ND", "NCD")


class DataSettings(Section):
    source: Annotated[str, Field(min_length=1), MayBePath(lambda name: name not in BUILT_IN_SOURCES)] = "digits"
    """A built-in image set's name, or a folder of Parquet files."""

    class_column: str | None = None
    """The column that holds the class. Unset: `coarse_label` if there is one, otherwise `label`."""

    domain_column: str | None = None
    """The column that holds the domain. Unset: `fine_label` under coarse classes, otherwise `domain` or the folder."""

    split: Annotated[str, MayBePath(lambda name: name not in BUILT_IN_SPLITS)] = "ND"
    """Sec. 4.1: sessions bring new classes (NC), new domains (ND) or both (NCD)."""

    sessions: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many sessions. Unset: it follows from the data and the split."""

    order_seed: Annotated[int, Field(ge=0)] = 1993
    """Decides which (class, domain) pairs arrive when."""

    domain_order: tuple[str, ...] | None = None
    """Fixes the order of domains in an ND split."""

    max_per_pair: Annotated[int, Field(ge=1)] | None = None
    """A cap on the training images of each (class, domain) pair."""

    image_size: Annotated[int, Field(ge=8, le=512), EVERY_STAGE] = 32
    """Images are resized to a square of this side."""

    augment: Annotated[Literal["cifar", "domainnet", "none"], EVERY_STAGE] = "none"
    """Appendix A's augmentation and normalisation: crop, flip and brightness (cifar), or resized crop and flip."""

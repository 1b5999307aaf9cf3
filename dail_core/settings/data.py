"""Which images a run sees, and in which order."""

from typing import Annotated, Literal

from pydantic import Field

from dail_core.settings.section import EVERY_STAGE, MayBePath, Needs, Section

BUILT_IN_SOURCES = ("digits", "cifar100", "idigits", "idomainnet")
BUILT_IN_SPLITS = ("NC", "ND", "NCD")
MAX_SESSIONS = 1000

Resize = Literal["stretch", "crop"]

NC = Needs('data.split = "NC"', lambda run: run.data.split == "NC")
ND = Needs('data.split = "ND"', lambda run: run.data.split == "ND")
SHUFFLED = Needs(
    "an order that neither a split file nor data.domain_order fixes",
    lambda run: run.data.split in ("NC", "NCD") or (run.data.split == "ND" and run.data.domain_order is None),
)


class DataSettings(Section):
    source: Annotated[str, Field(min_length=1), MayBePath(lambda name: name not in BUILT_IN_SOURCES)] = "digits"
    """A folder, a Parquet file, a CSV manifest, a list file, or one of digits, cifar100, idigits and idomainnet."""

    class_column: str | None = None
    """The column that holds the class. Unset: `coarse_label` if there is one, otherwise `label` or `class`."""

    domain_column: str | None = None
    """The column that holds the domain. Unset: `fine_label` under coarse classes, otherwise `domain` or the folder."""

    session_column: str | None = None
    """The column that says when an image arrived. Unset: `session` or `batch`, if there is one."""

    max_classes: Annotated[int, Field(ge=1)] | None = None
    """Keeps the first so many classes, preferring those with 50 training images in every domain."""

    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of each (class, domain) pair that is held out where the source has no test images."""

    test_seed: Annotated[int, Field(ge=0)] = 1993
    """Decides which images are held out where the source has no test images."""

    split: Annotated[str, Field(min_length=1), MayBePath(lambda name: name not in BUILT_IN_SPLITS)] = "ND"
    """Sec. 4.1: sessions bring new classes (NC), new domains (ND) or both (NCD). Or a split file."""

    sessions: Annotated[int, Field(ge=1, le=MAX_SESSIONS)] | None = None
    """How many sessions. Unset: it follows from the data and the split."""

    first_classes: Annotated[Annotated[int, Field(ge=1)] | None, NC] = None
    """The classes in the first session of an NC split, as in the B50 protocol. Unset: an even share."""

    order_seed: Annotated[int, Field(ge=0), SHUFFLED] = 1993
    """Decides which (class, domain) pairs arrive when."""

    domain_order: Annotated[tuple[str, ...] | None, ND] = None
    """Fixes the order of domains in an ND split."""

    max_per_pair: Annotated[int, Field(ge=1)] | None = None
    """A cap on the training images of each (class, domain) pair."""

    image_size: Annotated[int, Field(ge=8, le=512), EVERY_STAGE] = 32
    """Images are resized to a square of this side."""

    resize: Annotated[Resize, EVERY_STAGE] = "stretch"
    """How an image becomes a square: stretched whole, or its central square cropped, as timm's models expect."""

    augment: Annotated[str, Field(min_length=1), EVERY_STAGE] = "none"
    """cifar, domainnet, none, shift_flip, or a class of your own."""

"""Which images a run sees, and in which order."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from dail_core.settings.model import IMAGES
from dail_core.settings.section import EVERY_STAGE, MayBePath, Needs, Section

BUILT_IN_SOURCES = ("digits", "cifar100", "classic_mnist", "idigits", "idomainnet")
BUILT_IN_SPLITS = ("NC", "ND", "NCD")
MAX_SESSIONS = 1000

Resize = Literal["stretch", "crop", "pad"]

NC = Needs('data.split = "NC"', lambda run: run.data.split == "NC")
ND = Needs('data.split = "ND"', lambda run: run.data.split == "ND")
BY_CLASS = Needs(
    'data.split = "NC" or data.classes_per_domain',
    lambda run: run.data.split == "NC" or run.data.classes_per_domain is not None,
)
VARIED = Needs("data.variants", lambda run: run.data.variants is not None)
SHUFFLED = Needs(
    "an order that no split file, data.domain_order or data.class_order fixes", lambda run: run.data.uses_order_seed
)

OF_ONE_SOURCE = tuple(
    f"data.{name}"
    for name in (
        *("class_column", "domain_column", "session_column", "parts", "max_classes"),
        *("classes_per_domain", "variants", "variant_count"),
    )
)
"""Settings that say how one source is read, and so do not carry over to the images that continue a run."""

Seed = Annotated[int, Field(ge=0, lt=2**63)]


class DataSettings(Section):
    source: Annotated[str, Field(min_length=1), MayBePath(lambda name: name not in BUILT_IN_SOURCES)] = "digits"
    """A folder, a Parquet file, a manifest, a list, a zip, or digits, cifar100, classic_mnist, idigits, idomainnet."""

    class_column: str | None = None
    """The column that holds the class. Unset: `coarse_label` if there is one, otherwise `label` or `class`."""

    domain_column: str | None = None
    """The column that holds the domain. Unset: `fine_label` under coarse classes, otherwise `domain` or the folder."""

    session_column: str | None = None
    """The column that says when an image arrived. Unset: `session` or `batch`, if there is one."""

    parts: tuple[str, ...] | None = None
    """What folders are, as in holdout=test. The roles are train, test, validation, unused, domain and class."""

    pixel_range: tuple[float, float] | None = None
    """The values that are black and white in images of more than 8 bits. Unset: the usual range that holds them."""

    max_classes: Annotated[int, Field(ge=1)] | None = None
    """Keeps the first so many classes, preferring those with 50 training images in every domain."""

    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of each (class, domain) pair that is held out where the source has no test images."""

    test_seed: Seed = 1993
    """Decides which images are held out where the source has no test images."""

    holdout_by: Literal["original", "resized"] = "original"
    """Held-out images are picked by their original content. Runs stored before 0.3.0 picked them once resized."""

    variants: Literal["permuted", "rotated"] | None = None
    """Makes domains that each hold all the images, under a permutation of the pixels or at an angle up to 180°."""

    variant_count: Annotated[int, Field(ge=1, le=MAX_SESSIONS), VARIED] = 20
    """How many permutations or angles. data.order_seed draws them."""

    classes_per_domain: Annotated[int, Field(ge=2)] | None = None
    """Makes a domain of each run of so many classes, and labels an image by its class's place in the run."""

    split: Annotated[str, Field(min_length=1), MayBePath(lambda name: name not in BUILT_IN_SPLITS)] = "ND"
    """Sec. 4.1: sessions bring new classes (NC), new domains (ND) or both (NCD). Or a split file."""

    sessions: Annotated[int, Field(ge=1, le=MAX_SESSIONS)] | None = None
    """How many sessions. Unset: it follows from the data and the split."""

    first_classes: Annotated[Annotated[int, Field(ge=1)] | None, NC] = None
    """The classes in the first session of an NC split, as in the B50 protocol. Unset: an even share."""

    order_seed: Annotated[Seed, SHUFFLED] = 1993
    """Decides which (class, domain) pairs arrive when."""

    class_order: Annotated[Literal["shuffled", "ascending", "numpy"], BY_CLASS] = "shuffled"
    """numpy permutes the ascending order with RandomState(data.order_seed), as PyCIL does."""

    domain_order: Annotated[tuple[str, ...] | None, ND] = None
    """Fixes the order of domains in an ND split."""

    max_per_pair: Annotated[int, Field(ge=1)] | None = None
    """A cap on the training images of each (class, domain) pair."""

    image_size: Annotated[int, Field(ge=8, le=512), EVERY_STAGE, IMAGES] = 32
    """Images are resized to a square of this side."""

    resize: Annotated[Resize, EVERY_STAGE, IMAGES] = "stretch"
    """How an image becomes a square: stretched whole, its central square cropped, or padded with grey."""

    augment: Annotated[str, Field(min_length=1), EVERY_STAGE] = "none"
    """How training images are varied: a built-in augmentation, or a class of your own."""

    @field_validator("pixel_range")
    @classmethod
    def _is_ascending(cls, values: tuple[float, float] | None) -> tuple[float, float] | None:
        if values and not -1e38 < values[0] < values[1] - 1e-30 < 1e38:
            raise ValueError("give the value of black, and then the greater one of white")
        return values

    @property
    def uses_order_seed(self) -> bool:
        if self.variants or self.split == "NCD":
            return True
        if self.split == "NC" or self.classes_per_domain:
            return self.class_order != "ascending"
        return self.split == "ND" and self.domain_order is None

    @classmethod
    def of_stored_run(cls, row: Mapping[str, Any]) -> Self:
        """The settings that give a stored run's images and hold-out again."""
        stored = {name: value for name in cls.model_fields if (value := row.get(f"data.{name}")) is not None}
        return cls.model_validate({"holdout_by": "resized"} | stored, strict=False)

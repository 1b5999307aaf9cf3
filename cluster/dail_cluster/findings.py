"""What `dail doctor` makes of the facts that nodes give it. Nothing here needs Ray or torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dail_core.errors import without_credentials

Status = Literal["ok", "warning", "failed"]

OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
"""For each major version of CUDA."""
MUST_MATCH = ("python", "ray", "torch")
OPTIONAL = ("timm",)
LITTLE_DISK, NO_DISK = 10e9, 1e9


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    detail: str
    remedy: str = ""
    node: str = ""

    def __post_init__(self) -> None:
        # Details quote other libraries' errors.
        object.__setattr__(self, "detail", " ".join(without_credentials(self.detail).split()))


class Card(NamedTuple):
    """As the driver's own tool lists it."""

    name: str
    driver: str
    capability: str


class TorchBuild(NamedTuple):
    cuda: str | None
    architectures: Sequence[str]
    """Such as sm_80 and compute_90. Empty if torch finds no GPU."""
    error: str | None
    """From a small sum on the GPU."""


def judge_versions(own: Mapping[str, str | None], drivers: Mapping[str, str | None]) -> Iterator[Finding]:
    """A node's libraries against those of the command. None is a library that is not installed."""
    differing = [name for name in own if _minor(own[name]) != _minor(drivers[name]) and drivers[name]]
    for name in differing:
        is_fatal = name in MUST_MATCH or (not own[name] and name not in OPTIONAL)
        detail = f"{name} is {own[name] or 'missing'} here, but {drivers[name]} where the command runs."
        yield Finding("versions", "failed" if is_fatal else "warning", detail, f"Install {name} {drivers[name]} here.")
    if not differing:
        yield Finding("versions", "ok", ", ".join(f"{name} {own[name]}" for name in MUST_MATCH))


def judge_gpu(cards: Sequence[Card], build: TorchBuild) -> Finding:
    other_build = "install a build of torch for an older CUDA: see pytorch.org/get-started"
    if not build.cuda:
        return Finding("GPU", "failed", "This torch was built without CUDA.", "Install PyPI's torch for Linux.")
    oldest = OLDEST_DRIVER.get(int(build.cuda.split(".")[0]), max(OLDEST_DRIVER.values()))
    for card in cards:
        # With NVIDIA's compatibility package, an older driver does work.
        if build.error and int(card.driver.split(".")[0]) < oldest:
            detail = f"The driver is {card.driver}, but torch's CUDA {build.cuda} needs {oldest} or newer."
            return Finding("GPU", "failed", detail, f"Upgrade the driver, or {other_build}.")
        if build.architectures and not any(_runs_on(code, card.capability) for code in build.architectures):
            detail = f"This torch has no code for the {card.name}, of compute capability {card.capability}."
            return Finding("GPU", "failed", detail, f"Use another card, or {other_build}.")
    if build.error:
        remedy = "Make `nvidia-smi` list the GPU where Ray runs; a container needs NVIDIA's runtime."
        return Finding("GPU", "failed", f"torch cannot use the GPU: {build.error}", remedy)
    named = dict.fromkeys(f"{card.name}, driver {card.driver}" for card in cards)
    return Finding("GPU", "ok", ", ".join([*named, f"CUDA {build.cuda}"]))


def judge_disks(free_bytes: Mapping[str, int]) -> Finding:
    """Takes the free space under each folder that dail or Ray writes to."""
    folder, free = min(free_bytes.items(), key=lambda item: item[1])
    detail = f"{free / 1e9:.1f} GB free under {folder}"
    if free >= LITTLE_DISK:
        return Finding("disk", "ok", detail)
    remedy = "Free some space, or name a larger disk in DAIL_CACHE, RAY_TMPDIR or --store."
    return Finding("disk", "failed" if free < NO_DISK else "warning", detail, remedy)


def _minor(version: str | None) -> list[str]:
    return (version or "").split(".")[:2]


def _runs_on(code: str, capability: str) -> bool:
    """Machine code runs on later cards of its own generation, and PTX on all later ones."""
    kind, _, number = code.rstrip("abcdef").partition("_")
    built, card = divmod(int(number), 10), tuple(map(int, capability.split(".")))
    return built <= card and (kind == "compute" or built[0] == card[0])

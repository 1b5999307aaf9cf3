"""The paper's four tables, our own comparisons, and our ranges for its six settings."""

from collections.abc import Callable
from typing import Any

from dail_core.config import PRESETS, resolve
from dail_core.errors import BadInput
from dail_core.registry.built_in import built_in
from dail_core.settings import Flat
from tune_spaces.space import Range, Row, Space

BENCHMARKS = ("icifar20", "idomainnet", "idigits")
SPLITS = ["NC", "ND", "NCD"]
SHAPES = ["linear", "cosine", "constant"]

TABLE_1 = {
    "Replay": ("replay", False),
    "PODNet": ("podnet", False),
    "GeoDL": ("geodl", False),
    "Meta-DR": ("meta_dr", False),
    "UCIR": ("ucir", False),
    "UCIR w/ ours": ("ucir", True),
    "DER": ("der", False),
    "DER w/ ours": ("der", True),
}

TABLE_2: dict[str, Flat] = {
    "DER": {"mixture.enabled": False, "memory.balance": "class"},
    "+ mixture": {"mixture.enabled": True, "mixture.expand_reduce": False, "memory.balance": "class"},
    "+ expansion and reduction": {"mixture.enabled": True, "mixture.expand_reduce": True, "memory.balance": "class"},
    "+ bi-level memory": {"mixture.enabled": True, "mixture.expand_reduce": True, "memory.balance": "component"},
}

TABLE_3 = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8]

_SHIFT: Flat = {"memory.shift": 2}
_BY_SESSION: Flat = {"mixture.enabled": False, "memory.balance": "session"}
_AS_PRINTED: Flat = {
    "mixture.e_step": "nearest",
    "mixture.priors": "equal",
    "mixture.balance_steps": 50,  # equal priors leave all of the bias to this step
    "memory.selection": "random",
}
BEYOND: dict[str, Flat] = {
    "DER": {"mixture.enabled": False},
    "DER, memory by session": _BY_SESSION,
    "DER, memory by session, shifted": _BY_SESSION | _SHIFT,
    "DER w/ ours, as printed": {"mixture.enabled": True} | _AS_PRINTED,
    "DER w/ ours": {"mixture.enabled": True},
    "DER w/ ours, shifted rehearsal": {"mixture.enabled": True, "mixture.assign_in_step": True} | _SHIFT,
}


def table1(base: Flat | None, flags: Flat) -> Space:
    """Eight methods on three benchmarks and three splits. Given a base or a source, on that alone."""
    presets = [PRESETS[name] for name in BENCHMARKS] if base is None else [base]
    if "data.source" in flags:
        presets = [preset for preset in presets if preset.get("data.source") == flags["data.source"]] or presets[:1]
    rows = tuple(
        Row(label, {"data.source": settings.data.source, "method.name": method, "mixture.enabled": ours}, preset)
        for preset in presets
        for settings in [resolve(preset, flags)]
        for label, (method, ours) in TABLE_1.items()
        if not (settings.model.frozen and built_in("method")[method].needs_images)
    )
    return Space("table1", "rows", {}, {"data.split": SPLITS}, rows)


def table2(base: Flat | None, flags: Flat) -> Space:
    """All rows herd alike, so that the last adds the components' shares of the memory and nothing else."""
    rows = tuple(Row(label, settings) for label, settings in TABLE_2.items())
    return Space("table2", "rows", _or_icifar20(base) | {"memory.selection": "herding"}, {"data.split": SPLITS}, rows)


def table3(base: Flat | None, flags: Flat) -> Space:
    return Space("table3", "vary", _or_icifar20(base), {"mixture.delta": TABLE_3})


def table4(base: Flat | None, flags: Flat) -> Space:
    base = _or_icifar20(base)
    return Space("table4", "vary", base, {"memory.size": _memory_sizes(base | flags)})


def beyond(base: Flat | None, flags: Flat) -> Space:
    """The baseline that the paper lacks, the method as printed and as we run it, and our variant."""
    base = _or_icifar20(base)
    can_shift = resolve(base, flags).unmet_need("memory.shift") is None
    rows = tuple(Row(label, row) for label, row in BEYOND.items() if can_shift or "memory.shift" not in row)
    return Space("beyond", "rows", base, {"data.split": ["ND", "NCD"]}, rows)


def baselines(base: Flat | None, flags: Flat) -> Space:
    """Every method that goes with the backbone, between the two bounds, and DER with the mixture."""
    base = _or_icifar20(base)
    settings = resolve(base, flags)
    methods = built_in("method")
    rows = [
        Row(method.title, {"method.name": name, "mixture.enabled": False})
        for name, method in methods.items()
        if (method.trains_network or settings.model.is_pretrained or settings.model.frozen)
        and _goes_with(name, base | flags)
    ]
    rows.append(Row("DER w/ ours", {"method.name": "der", "mixture.enabled": True}))
    rows.sort(key=lambda row: row.settings["method.name"] != "replay")  # tables take differences from the first
    rows.sort(key=lambda row: ("lower", None, "upper").index(methods[row.settings["method.name"]].table_bound))
    # A protocol that orders classes or makes its domains has one split.
    has_one_split = settings.data.split not in SPLITS or base.keys() & {"data.class_order", "data.variants"}
    return Space("baselines", "rows", base, {} if has_one_split else {"data.split": SPLITS}, tuple(rows))


def _goes_with(method: str, given: Flat) -> bool:
    try:
        resolve(given, {"method.name": method, "mixture.enabled": False})
    except BadInput:
        return False
    return True


def full_size(base: Flat | None, flags: Flat) -> Space:
    """The runs that published figures can check, the most telling first. Then Tables 3 and 4 on the fast recipe."""
    cifar = _or_icifar20(base)
    rows = [
        Row(label, BEYOND[label] | {"data.split": split}, cifar)
        for label in ("DER w/ ours", "DER", "DER w/ ours, shifted rehearsal")
        for split in ("ND", "NCD")
    ]
    if base is None:
        rows.append(Row("DER, CIFAR-100 B0", {"mixture.enabled": False, "data.split": "NC"}, PRESETS["cifar100_b0"]))
    usual = resolve(cifar, flags)
    changes = {f"δ = {delta}": {"mixture.delta": delta} for delta in TABLE_3} | {
        f"memory {size}": {"memory.size": size} for size in _memory_sizes(cifar | flags) if size != usual.memory.size
    }
    fast: Flat = {"mixture.enabled": True, "data.split": "NCD", "train.recipe": "fast"}
    rows += (Row(f"DER w/ ours, fast, {label}", fast | change, cifar) for label, change in changes.items())
    return Space("full_size", "rows", {}, {}, tuple(rows))


def sensitivity(base: Flat | None, flags: Flat) -> Space:
    base = _or_icifar20(base)
    settings = resolve(base, flags)
    warmups = {settings.mixture.lambda_warmup, *(round(share * settings.train.epochs) for share in (0, 0.125, 0.25))}
    axes: dict[str, list[Any] | Range] = {
        "mixture.delta": [0.4, 0.55, 0.7, 0.85, 1.0],
        "mixture.m": [5, 15, 30, 60],
        "mixture.lambda_max": [0.01, 0.03, 0.1, 0.3, 1.0],
        "mixture.lambda_warmup": sorted(warmups),
        "mixture.lambda_shape": SHAPES,
        "mixture.beta": [0.1, 0.3, 1.0, 3.0, 10.0],
        "mixture.eta": [0.01, 0.03, 0.1, 0.3, 1.0],
        "memory.size": _memory_sizes(base | flags),
    }
    return Space("sensitivity", "vary", base, axes)


def search(base: Flat | None, flags: Flat) -> Space:
    """Memory stays fixed, so that trials can be pruned."""
    base = _or_icifar20(base)
    settings = resolve(base, flags)
    longest_warmup = max(settings.train.epochs // 4, settings.mixture.lambda_warmup, 1)
    axes: dict[str, list[Any] | Range] = {
        "mixture.delta": Range(low=0.4, high=1.0),
        "mixture.m": Range(low=5, high=60),
        "mixture.lambda_max": Range(low=0.01, high=1.0, log=True),
        "mixture.lambda_warmup": Range(low=0, high=longest_warmup),
        "mixture.lambda_shape": SHAPES,
        "mixture.beta": Range(low=0.1, high=10.0, log=True),
        "mixture.eta": Range(low=0.01, high=1.0, log=True),
    }
    return Space("search", "search", base, axes)


def sobol(base: Flat | None, flags: Flat) -> Space:
    """All six of the paper's settings at once, for their main effects and interactions."""
    space = search(base, flags)
    sizes = _memory_sizes(space.base | flags)
    axes = {**space.axes, "memory.size": Range(low=sizes[0], high=sizes[-1])}
    return Space("sobol", "sobol", space.base, axes, trials=128)


def _or_icifar20(base: Flat | None) -> Flat:
    return dict(PRESETS["icifar20"]) if base is None else base


def _memory_sizes(base: Flat) -> list[int]:
    """Table 4's 500 to 3,000 around the paper's 2,000, and in proportion around another base."""
    return sorted({resolve(base).memory.size * quarters // 4 for quarters in range(1, 7)})


BUILT_IN: dict[str, Callable[[Flat | None, Flat], Space]] = {
    build.__name__: build
    for build in (table1, table2, table3, table4, beyond, baselines, full_size, sensitivity, search, sobol)
}

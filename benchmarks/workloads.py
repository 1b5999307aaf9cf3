"""What is timed. Speed does not depend on what images show, so all of it runs on the built-in digits."""

from dail_core.settings import Flat

_CPU = {"model.backbone": "resnet32", "train.batch_size": 128, "memory.size": 60, "data.max_per_pair": 17}
_TEN_SESSIONS = _CPU | {"data.split": "NCD", "train.epochs": 10, "evaluate": "validation"}
_CUDA = {"data.sessions": 2, "data.augment": "cifar", "memory.size": 2000, "train.batch_size": 128, "train.epochs": 4}

WORKLOADS: dict[str, dict[str, Flat]] = {
    "cpu": {
        "replay": _TEN_SESSIONS
        | {"method.name": "replay", "mixture.enabled": False, "data.augment": "cifar", "data.sessions": 2}
        | {"data.max_per_pair": 43, "memory.size": 116, "train.epochs": 6},
        "der": _TEN_SESSIONS | {"mixture.enabled": False},
        "der+mixture": _TEN_SESSIONS | {"data.augment": "cifar"},
    },
    "cuda": {
        f"{name} {backbone}": _CUDA
        | {"model.backbone": backbone, "method.name": name.removesuffix("+mixture"), "mixture.enabled": "+" in name}
        for name in ("der+mixture", "replay", "der", "ucir", "podnet", "geodl", "meta_dr")
        for backbone in ("resnet18", "resnet32")
    },
}

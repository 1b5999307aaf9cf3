"""Named starting points. The benchmarks' values are those of the paper's Sec. 4.2 and Appendix A."""

from dail_core.settings.run import Flat

_CLASS_INCREMENTAL_CIFAR: Flat = {
    "data.source": "cifar100",
    "data.class_column": "fine_label",
    "data.split": "NC",
    "data.class_order": "numpy",
    "data.image_size": 32,
    "data.augment": "cifar",
    "mixture.enabled": False,
}

PRESETS: dict[str, Flat] = {
    "digits": {
        "data.source": "digits",
        "model.backbone": "small",
        "memory.size": 200,
        "train.epochs": 40,
        "train.lr_drops": (48 / 70, 63 / 70),
        "train.batch_size": 64,
    },
    "icifar20": {
        "data.source": "cifar100",
        "data.split": "NCD",
        "data.image_size": 32,
        "data.augment": "cifar",
    },
    "idigits": {
        "data.source": "idigits",
        "data.split": "NCD",
        "data.image_size": 32,
        "model.backbone": "resnet32",
        "memory.size": 500,
        "method.distil_on": "all",  # exemplars are too small a share of these sessions to hold the features alone
        "train.epochs": 70,
        "train.lr_drops": (48 / 70, 63 / 70),
    },
    "idomainnet": {
        "data.source": "idomainnet",
        "data.max_classes": 100,
        "data.split": "NCD",
        "data.image_size": 112,
        "data.augment": "domainnet",
        "train.batch_size": 256,
    },
    "cifar100_b0": _CLASS_INCREMENTAL_CIFAR,
    "cifar100_b50": _CLASS_INCREMENTAL_CIFAR | {"data.first_classes": 50, "data.sessions": 6, "memory.per_class": 20},
}

"""Named starting points. The benchmarks' values are those of the paper's Sec. 4.2 and Appendix A."""

from dail_core.settings.run import Flat

_ICIFAR20: Flat = {"data.source": "cifar100", "data.split": "NCD", "data.image_size": 32, "data.augment": "cifar"}

_QUICK: Flat = _ICIFAR20 | {
    "data.augment": "shift_flip",
    "model.backbone": "whitened",
    "model.mirror": True,
    "method.name": "relay",
    "method.shrinkage": 0.6,
    "method.component_temperature": 4.0,
    "method.steadying_images": 0.0,  # these two make up for hard EM, of which there is none at m = 1
    "method.between_share": 0.0,
    "mixture.m": 1,
    "mixture.delta": 0.0,
    "train.optimiser": "muon",
    "train.schedule": "linear",
    "train.batch_size": 256,
    "train.first_lr": 0.2,
    "train.lr": 0.12,
    "train.momentum": 0.6,
    "train.weight_decay": 0.0002,
    "train.clip_norm": 0.0,
    "train.first_epochs": 14,
    "train.epochs": 10,
}

_CLASS_INCREMENTAL_CIFAR: Flat = {
    "data.source": "cifar100",
    "data.class_column": "fine_label",
    "data.split": "NC",
    "data.class_order": "numpy",
    "data.image_size": 32,
    "data.augment": "cifar",
    "mixture.enabled": False,
}

# Buzzega et al., "Dark Experience for General Continual Learning", 2020.
_MNIST: Flat = {
    "data.source": "classic_mnist",
    "data.image_size": 28,
    "data.augment": "unnormalised",
    "model.backbone": "perceptron",
    "model.grey": True,
    "mixture.enabled": False,
    "memory.size": 500,
    "train.epochs": 1,
    "train.lr_drops": (),
    "train.momentum": 0.0,
    "train.weight_decay": 0.0,
    "train.clip_norm": 0.0,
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
    "icifar20": _ICIFAR20,
    "icifar20_quick": _QUICK,
    "icifar20_best": _QUICK | {"model.channels": 80, "train.first_epochs": 30, "train.epochs": 21},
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
    "split_mnist": _MNIST
    | {"data.split": "NC", "data.class_order": "ascending", "train.batch_size": 10, "train.lr": 0.03},
    "permuted_mnist": _MNIST | {"data.split": "ND", "data.variants": "permuted"},
    "rotated_mnist": _MNIST | {"data.split": "ND", "data.variants": "rotated"},
}

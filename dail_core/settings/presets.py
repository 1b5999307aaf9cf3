"""Named starting points. The benchmarks' values are those of the paper's Sec. 4.2 and Appendix A."""

from dail_core.settings.run import Flat

PRESETS: dict[str, Flat] = {
    "digits": {
        "data.source": "digits",
        "model.backbone": "small",
        "memory.size": 200,
        "train.epochs": 40,
        "train.batch_size": 64,
    },
    "icifar20": {
        "data.source": "cifar100",
        "data.split": "NCD",
        "data.augment": "cifar",
    },
}

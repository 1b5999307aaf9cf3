"""Each method and head against recorded losses, so that moving code cannot change training unnoticed.

After a change that is meant to, record them again with `python -m tests.core.test_curves NAME...`.
"""

import json
import sys
import tempfile
from pathlib import Path

import pytest

import dail
from dail.testing import write_patterns
from tests.core.sessions import TRAINED

RECORDED = Path(__file__).with_name("curves.json")
# Low rates keep the rounding of another processor from growing.
COMMON = {"data.image_size": 12, "data.split": "NCD", "data.sessions": 3, "memory.size": 18, "mixture.m": 3}
COMMON |= {"mixture.lambda_warmup": 1, "train.epochs": 3, "train.batch_size": 20, "train.lr": 0.01}
COMMON |= {"method.inner_lr": 0.001}
CASES = TRAINED | {
    "fast": {"train.recipe": "fast", "train.epochs": 12},
    "as printed": {"mixture.e_step": "nearest", "mixture.priors": "equal", "memory.selection": "random"},
    "no expansion": {"mixture.expand_reduce": False, "memory.balance": "class"},
    "cifar, shifted": {"data.augment": "cifar", "memory.shift": 1},
    "domainnet, by session": {"data.augment": "domainnet", "mixture.enabled": False, "memory.balance": "session"},
    "resnet32": {"model.backbone": "resnet32", "data.sessions": 1, "data.max_per_pair": 2, "train.epochs": 1},
    "resnet18": {"model.backbone": "resnet18", "data.sessions": 1, "data.max_per_pair": 2, "train.epochs": 2},
    "resnet18, linear": {"model.backbone": "resnet18", "data.sessions": 1, "data.max_per_pair": 2, "train.epochs": 2}
    | {"mixture.enabled": False},
}


def curve(settings, store):
    dail.run("digits", COMMON | settings, store=store, device="cpu", quiet=True)
    return dail.load(store).epochs["loss"].to_pylist()


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return write_patterns(tmp_path_factory.mktemp("patterns"))


@pytest.mark.parametrize("case", CASES)
def test_the_losses_are_those_on_record(case, patterns, tmp_path):
    assert curve(patterns | CASES[case], tmp_path) == pytest.approx(json.loads(RECORDED.read_text())[case], rel=2e-3)


if __name__ == "__main__":
    curves = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        images = write_patterns(Path(folder, "patterns"))
        for name in sys.argv[1:] or CASES:
            curves[name] = [round(loss, 5) for loss in curve(images | CASES[name], Path(folder, name))]
    RECORDED.write_text("{\n" + ",\n".join(f"{json.dumps(name)}: {it}" for name, it in curves.items()) + "\n}\n")

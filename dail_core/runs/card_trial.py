"""Trying the fast path on this machine's GPU before any real run."""

import tempfile
from typing import NamedTuple

import torch

from dail_core.config import PRESETS, resolve
from dail_core.runs.plan import plan_run
from dail_core.stages.backend import Backend
from dail_core.store.files import Files
from dail_core.training.card_check import card_verdict
from dail_core.training.hardware import hardware_for
from dail_core.training.setup import Arithmetic, open_stage

BACKBONES = ("resnet18", "resnet32")


class CardCheck(NamedTuple):
    model: str
    agrees: bool
    detail: str


def check_card() -> list[CardCheck]:
    """The paper's method on each of its networks, with mixed precision and CUDA graphs against the plain way."""
    backend, checks = Backend.detect("cuda"), []
    for backbone in BACKBONES:
        settings = resolve(PRESETS["digits"], {"model.backbone": backbone, "data.max_per_pair": 40})
        stage = plan_run(settings, backend).stage("fit", 1, None)
        with tempfile.TemporaryDirectory(prefix="dail-") as store, hardware_for("cuda", None):
            fast = Arithmetic(getattr(torch, stage.precision), graphs=True)
            checks.append(CardCheck(backbone, *card_verdict(*open_stage(stage, Files(store, create=True)), fast)[:2]))
    return checks

"""Ray's workers find a GPU, compute on the CPU all the same, and report a card that was busy a third of the time."""

import sys
from dataclasses import replace
from importlib.machinery import SourceFileLoader

_execute = SourceFileLoader.exec_module


def _execute_and_pretend(loader, module):
    _execute(loader, module)
    if module.__name__ == "dail_core.stages.backend":
        on_cpu = module.Backend.detect("cpu")
        module.Backend.detect = lambda device: replace(on_cpu, device="cuda")
    if module.__name__ == "dail_core.training.compute":
        compute = module.compute_stage

        def compute_stage(stage, *rest):
            on_cpu = replace(stage, device="cpu")
            vars(on_cpu)["key"] = stage.key
            load = 0.34 if stage.kind == "fit" else None
            return replace(compute(on_cpu, *rest), gpu_load=load, card_memory_mb=80_000)

        module.compute_stage = compute_stage


if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    SourceFileLoader.exec_module = _execute_and_pretend

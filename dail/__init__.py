"""Domain-aware incremental learning: `run` one experiment, `sweep` many, `load` the results, write a `report`."""

import importlib
from typing import TYPE_CHECKING, Any

from dail_core import __version__
from dail_core.errors import BadInput, DailError

if TYPE_CHECKING:
    from dail.comparing import diff
    from dail.deleting import delete
    from dail.diagnosing import doctor
    from dail.estimator import IncrementalClassifier
    from dail.evaluating import evaluate
    from dail.loading import load
    from dail.reporting import report
    from dail.reproducing import reproduce
    from dail.running import continue_run, run
    from dail.sweeping import sweep
    from dail.tagging import tag
    from dail.tracking import track
    from dail.using import export, predict

__all__ = [
    "BadInput",
    "DailError",
    "IncrementalClassifier",
    "__version__",
    "continue_run",
    "delete",
    "diff",
    "doctor",
    "evaluate",
    "export",
    "load",
    "predict",
    "report",
    "reproduce",
    "run",
    "sweep",
    "tag",
    "track",
]

# Imported on first use: a run should not wait for Ray, nor a report for torch.
_MODULES = {
    "IncrementalClassifier": "estimator",
    "continue_run": "running",
    "delete": "deleting",
    "diff": "comparing",
    "doctor": "diagnosing",
    "evaluate": "evaluating",
    "export": "using",
    "load": "loading",
    "predict": "using",
    "report": "reporting",
    "reproduce": "reproducing",
    "run": "running",
    "sweep": "sweeping",
    "tag": "tagging",
    "track": "tracking",
}


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'dail' has no attribute {name!r}")
        return getattr(importlib.import_module(f"dail.{_MODULES[name]}"), name)

"""Every setting of a run: its type, range, default and the stage in which it acts."""

from dail_core.settings.run import Flat, Settings, flatten
from dail_core.settings.section import StageKind

__all__ = ["Flat", "Settings", "StageKind", "flatten"]

"""Every setting of a run: its type, range, default and the stage in which it acts."""

from dail_core.settings.files import load_layer, read_toml
from dail_core.settings.presets import PRESETS
from dail_core.settings.resolve import anchor_paths, flatten, parse_flag, resolve
from dail_core.settings.run import Flat, Settings
from dail_core.settings.section import StageKind

__all__ = [
    "PRESETS",
    "Flat",
    "Settings",
    "StageKind",
    "anchor_paths",
    "flatten",
    "load_layer",
    "parse_flag",
    "read_toml",
    "resolve",
]

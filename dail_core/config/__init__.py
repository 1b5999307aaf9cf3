"""From presets, files and flags to checked settings, with every derived default."""

from dail_core.config.files import Base, load_layer, read_toml
from dail_core.config.presets import PRESETS
from dail_core.config.resolve import anchor_paths, parse_flag, resolve

__all__ = ["PRESETS", "Base", "anchor_paths", "load_layer", "parse_flag", "read_toml", "resolve"]

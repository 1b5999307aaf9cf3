"""Where this machine keeps what it can compute again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dail"
    return Path(os.environ.get("DAIL_CACHE") or default).absolute()

"""Progress and time left while images are downloaded or decoded, on standard error."""

import sys
from typing import Any

from tqdm import tqdm

SECONDS_BEFORE_SHOWING = 2.0
SECONDS_BETWEEN_LOG_LINES = 10.0


def progress_bar(label: str, total: int | None, unit: str) -> Any:
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=True,
        leave=False,
        delay=SECONDS_BEFORE_SHOWING,
        mininterval=0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES,
    )

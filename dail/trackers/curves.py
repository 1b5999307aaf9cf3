"""What a tracker is told of a run."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, Protocol

from dail_core.metrics import accuracies
from dail_core.store.schema import COLUMNS
from dail_core.store.stages import Row
from dail_core.user_paths import PLACES

_FINAL = ("final_accuracy", "average_accuracy", "forgetting", "seconds")


class Point(NamedTuple):
    session: int
    axis: Literal["session", "epoch"]
    step: int
    """Epochs are counted on through the sessions."""
    values: dict[str, float]


@dataclass(frozen=True)
class Curves:
    row: Row
    tables: dict[str, list[Row]]
    sweep: str | None
    tags: list[str]

    @property
    def id(self) -> str:
        return str(self.row["run_id"])

    @property
    def name(self) -> str:
        return f"{self.row['method.name']}-{self.id}"

    @property
    def settings(self) -> dict[str, Any]:
        """Those with an effect. Of a path, only its last name."""
        named = {name: value for name, value in self.row.items() if name not in COLUMNS["runs"] and value is not None}
        return named | {name: _last_names(named[name]) for name in named.keys() & {*PLACES, "data.split"}}

    @property
    def final(self) -> dict[str, float]:
        return _numbers("result", {name: self.row[name] for name in _FINAL}) if self.row["status"] == "finished" else {}

    def points(self) -> Iterator[Point]:
        epochs, cells = defaultdict(list), defaultdict[int, dict[str, list[Row]]](lambda: defaultdict(list))
        for step, epoch in enumerate(self.tables["epochs"], start=1):
            epochs[epoch["session"]].append(Point(epoch["session"], "epoch", step, _numbers("train", epoch)))
        for cell in self.tables["cells"]:
            if cell["test_images"]:
                cells[cell["session"]][cell["domain"]].append(cell)
        for session in self.tables["sessions"]:
            number = session["session"]
            by_domain = {domain: accuracies(own)["accuracy"] for domain, own in cells[number].items()}
            yield from epochs[number]
            yield Point(number, "session", number, _numbers("session", session) | _numbers("domain", by_domain, ()))


class TrackedRun(Protocol):
    """One run in one tracker."""

    sessions: int
    """How many the tracker had when it was opened."""

    def __init__(self, place: str, curves: Curves) -> None: ...

    def add(self, points: list[Point]) -> None: ...

    def close(self, curves: Curves) -> None: ...


def _numbers(group: str, row: Row, axes: tuple[str, ...] = ("session", "epoch")) -> dict[str, float]:
    numbers = {name: value for name, value in row.items() if isinstance(value, int | float) and name not in axes}
    return {f"{group}/{name}": float(value) for name, value in numbers.items() if math.isfinite(value)}


def _last_names(paths: str | list[str]) -> str:
    return ", ".join(PurePath(path).name for path in ([paths] if isinstance(paths, str) else paths))

"""`dail.reproduce`."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

from dail_core.errors import BadInput

if TYPE_CHECKING:
    from tune_spaces.sweep import SweepResult

_FIGURES = ("published", "deviation")


@dataclass(frozen=True)
class Figure:
    label: str
    measure: str
    """final, average, or session N."""
    published: float
    deviation: float | None
    """The published one, over runs."""
    ours: float | None
    """The mean over the runs that finished."""
    interval: float | None
    """Half the width of its 95% interval."""
    runs: int
    agrees: bool
    """Ours is within the check's tolerance of the published figure, or within two of its deviations."""


@dataclass(frozen=True)
class Reproduction:
    source: str
    differences: Sequence[str]
    """What is known to differ from the published setting."""
    figures: list[Figure]
    sweep: "SweepResult"


@dataclass(frozen=True)
class Check:
    """A table of published.toml."""

    name: str
    source: str
    base: str
    repeats: int
    tolerance: float
    differences: Sequence[str]
    set: Mapping[str, Any]
    rows: Sequence[Mapping[str, Any]]
    varies: Literal["seeds", "orders"] = "seeds"
    split_file: str | None = None

    def space(self, only: Sequence[str] = (), repeats: int | None = None) -> dict[str, Any]:
        """As a sweep file would give it."""
        labels = {row["label"].casefold(): row["label"] for row in self.rows}
        if unknown := [label for label in only if label.casefold() not in labels]:
            raise BadInput(f"{self.name} has no row {unknown[0]!r}. Choose from {', '.join(labels.values())}.")
        if repeats is not None and (not isinstance(repeats, int) or not 1 <= repeats <= 1000):
            raise BadInput(f"repeats = {repeats!r}: give a whole number from 1 to 1,000.")
        chosen = [labels[label.casefold()] for label in only] or labels.values()
        rows = [{name: it for name, it in row.items() if name not in _FIGURES} for row in self.rows]
        split = {"data.split": str(files("dail") / self.split_file)} if self.split_file else {}
        space = {"name": self.name, "base": self.base, "set": {**self.set, **split}}
        numbers = list(range(1, (repeats or self.repeats) + 1))
        return space | {"rows": [row for row in rows if row["label"] in chosen], self.varies: numbers}

    def figures(self, curves: Mapping[str, Sequence[Sequence[float]]]) -> list[Figure]:
        """From each row's finished runs, as their accuracy after each session."""
        from dail_core.statistics import estimate

        found = []
        for row in (row for row in self.rows if row["label"] in curves):
            published, deviation = row["published"], row.get("deviation")
            measures = _measures(published) if isinstance(published, list) else {"final": published}
            for measure, theirs in measures.items():
                ours = estimate({(None, run): _measures(it)[measure] for run, it in enumerate(curves[row["label"]])})
                agrees = ours is not None and abs(ours.mean - theirs) <= max(self.tolerance, 2 * (deviation or 0))
                mean, interval, runs = (ours.mean, ours.interval, ours.runs) if ours else (None, None, 0)
                found.append(Figure(row["label"], measure, theirs, deviation, mean, interval, runs, agrees))
        return found


def checks() -> dict[str, Check]:
    tables = tomllib.loads(files("dail").joinpath("published.toml").read_text(encoding="utf-8"))
    return {name: Check(name, **table) for name, table in tables.items()}


def find_check(name: str) -> Check:
    if name not in (known := checks()):
        raise BadInput(f"There is no check {name!r}. Choose from {', '.join(known)}.")
    return known[name]


def reproduce(
    name: str,
    *,
    only: Sequence[str] | str = (),
    repeats: int | None = None,
    source: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Reproduction:
    """Runs a publication's settings, and sets the results beside its figures. Calling again resumes.

    `only` picks rows by their labels, and `source` is a folder that holds the data set. `options` are those of `sweep`.
    """
    from dail.sweeping import sweep

    check = find_check(name)
    space = check.space([only] if isinstance(only, str) else only, repeats)
    result = sweep(space, {} if source is None else {"data.source": source}, **options)
    finished = [it for it in result.runs if it.result.status == "finished"]
    labels = (row["label"] for row in space["rows"])
    curves = {label: [it.result.accuracy for it in finished if it.point.label == label] for label in labels}
    return Reproduction(check.source, check.differences, check.figures(curves), result)


def _measures(curve: Sequence[float]) -> dict[str, float]:
    sessions = {f"session {number}": accuracy for number, accuracy in enumerate(curve[:-1], start=1)}
    return sessions | {"final": curve[-1], "average": fmean(curve)}

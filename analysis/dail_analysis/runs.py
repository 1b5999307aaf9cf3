"""Runs, and the points that they form: runs that differ in nothing but their seed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from dail_analysis.metrics import METRICS, Metric
from dail_analysis.names import Values, file_name, hashable, method_name, value_text, varying
from dail_analysis.statistics import Estimate, estimate
from dail_core.store.reader import Results

PLACES = ("data.source", "method.file", "model.file")
"""Settings that only say where something lay. Its content is part of a run's origin."""

METHOD_SETTINGS = ("method.name", "mixture.enabled")
"""What a method's name says."""

COMMON_TO_METHODS = ("data.", "model.", "train.", "memory.size", "memory.per_class")
"""How the settings start that a fair comparison of methods holds equal. The defaults of the rest vary by method."""

MOST_LISTED = 9
_ALWAYS_MARKED = ("code", "device", "torch")

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@dataclass(frozen=True, eq=False)
class Run:
    row: Values
    """Its row of the `runs` table."""
    sessions: Sequence[Values]

    @property
    def id(self) -> str:
        return str(self.row["run_id"])

    @property
    def finished(self) -> bool:
        return bool(self.row["status"] == "finished")

    @property
    def evaluate(self) -> str:
        return str(self.row["evaluate"])

    @property
    def method(self) -> str:
        return method_name(self.row)

    @property
    def source(self) -> str:
        return file_name(self.row["data.source"])

    @property
    def split(self) -> str:
        return file_name(self.row["data.split"])

    @property
    def data(self) -> str:
        return f"{self.source} {self.split}"

    @cached_property
    def settings(self) -> Values:
        """Those with an effect, without the seed."""
        named = {name: value for name, value in self.row.items() if "." in name or name == "evaluate"}
        return hashable({name: value for name, value in named.items() if value is not None})

    @cached_property
    def origin(self) -> Values:
        """What decides a result besides the settings."""
        row = self.row
        return {
            "images": row["images_digest"],
            "session order": row["split"],
            "continues": row["continues"],
            "code": row["code"],
            "method code": row["method_code"],
            "backbone code": row["backbone_code"],
            "device": row["device"],
            "precision": row["precision"],
            "torch": ".".join(row["torch_version"].split(".")[:2]),
        }

    @cached_property
    def identity(self) -> Hashable:
        """Equal for the runs that may be averaged."""
        return frozenset(item for item in self.settings.items() if item[0] not in PLACES), *self.origin.values()

    @property
    def task(self) -> Hashable:
        """Equal for the runs whose accuracies may be ranked: the same sessions, judged on the same images."""
        row = self.row
        return row["images_digest"], row["split"], self.evaluate, row["continues"], row["absent_pairs"] or 0

    def value(self, metric: Metric) -> float | None:
        if not self.finished:
            return None
        value: float | None = (self.row if metric.name in self.row else self.sessions[-1])[metric.name]
        return value


@dataclass(frozen=True, eq=False)
class Point:
    """Finished runs with one identity, one for each seed."""

    runs: Sequence[Run]
    params: Values
    """The values of its sweep's settings."""
    label: str | None = None
    _estimates: dict[str, Estimate | None] = field(default_factory=dict, repr=False)

    @property
    def first(self) -> Run:
        return self.runs[0]

    def by_seed(self, metric: Metric) -> dict[int, float]:
        return {run.row["seed"]: value for run in self.runs if (value := run.value(metric)) is not None}

    def estimate(self, metric: Metric) -> Estimate | None:
        if metric.name not in self._estimates:
            self._estimates[metric.name] = estimate(self.by_seed(metric).values())
        return self._estimates[metric.name]

    def score(self, metric: Metric) -> float:
        """Higher is better."""
        found = self.estimate(metric)
        return metric.better * found.mean if found else float("-inf")


def make_points(runs: Iterable[Run], params: Values, label: str | None = None) -> list[Point]:
    finished = sorted((run for run in runs if run.finished), key=lambda run: (run.row["seed"], run.row["updated"]))
    return [
        Point(list({run.row["seed"]: run for run in alike}.values()), params, label)
        for alike in group(finished, lambda run: run.identity).values()
    ]


def measured(points: Sequence[Point]) -> list[Metric]:
    return [metric for metric in METRICS.values() if any(point.estimate(metric) for point in points)]


def evaluated_on(runs: Iterable[Run]) -> str:
    return " and ".join(sorted({run.evaluate for run in runs}))


def telling_settings(runs: Sequence[Run]) -> dict[str, list[str]]:
    """For each method, the settings that have to stand beside its name to tell its runs from the others."""
    differing = [name for name in varying([run.settings for run in runs]) if name not in METHOD_SETTINGS]
    telling = {}
    for method, alike in group(runs, lambda run: run.method).items():
        # One that is merely without effect in some runs follows from another.
        own = [name for name in differing if len({run.settings.get(name) for run in alike} - {None}) > 1]
        telling[method] = [name for name in differing if name in own or name.startswith(COMMON_TO_METHODS)]
    return telling


def all_telling_settings(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(name for names in telling_settings(runs).values() for name in names))


def what_was_trained(runs: Sequence[Run]) -> str:
    return f"{listed(run.method for run in runs)} on {listed(run.data for run in runs)}"


def listed(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) >= MOST_LISTED:
        first, last = first[: MOST_LISTED - 1], f"{len(first) - MOST_LISTED + 2} more"
    return f"{', '.join(first)} and {last}" if first else last


def tell_apart(names: Sequence[Hashable], origins: Sequence[Values]) -> list[dict[str, Any]]:
    """For things that share a name, the parts of their origins that differ. For all, another code or device."""
    general = [part for part in varying(origins) if part in _ALWAYS_MARKED]
    marks: list[dict[str, Any]] = [{part: _mark(part, origin[part]) for part in general} for origin in origins]
    for places in group(range(len(names)), names.__getitem__).values():
        for part in varying([origins[place] for place in places]):
            seen = list(dict.fromkeys(origins[place].get(part) for place in places))
            for place in places:
                value = origins[place].get(part)
                marks[place][part] = seen.index(value) + 1 if part == "session order" else _mark(part, value)
    return marks


def _mark(part: str, value: object) -> str:
    return value_text(value)[: 8 if part in ("images", "code", "method code") else None]


def load_runs(results: Results) -> dict[str, Run]:
    """By id, the oldest first."""
    sessions = group(results.sessions.to_pylist(), lambda row: row["run_id"])
    rows = sorted(results.runs.to_pylist(), key=lambda row: row["updated"])
    return {row["run_id"]: Run(row, sessions.get(row["run_id"], [])) for row in rows}

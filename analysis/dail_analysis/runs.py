"""Runs, and the points that they form: runs that differ in nothing but their seed, or their order too."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dail_analysis.metrics import METRICS, Metric
from dail_analysis.names import Values, describe, file_name, hashable, listed, method_name, value_text, varying
from dail_core.statistics import Estimate, Repeat, estimate
from dail_core.store.reader import Results
from dail_core.user_paths import PLACES

ORDER = "data.order_seed"

METHOD_SETTINGS = ("method.name", "mixture.enabled", "method.read_out")
"""What a method's name says."""

COMMON_TO_METHODS = ("data.", "model.", "train.", "memory.size", "memory.per_class")
"""How the settings start that a fair comparison of methods holds equal. The defaults of the rest vary by method."""

_ALWAYS_MARKED = ("code", "device", "torch")


def group[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@dataclass(frozen=True)
class Run:
    id: str
    row: Values = field(compare=False)
    """Its row of the `runs` table."""
    sessions: Sequence[Values] = field(compare=False)
    pools_orders: bool = field(default=False, compare=False)
    """As a member of a sweep over several orders, it takes its order for a repeat like its seed."""

    @property
    def repeat(self) -> Repeat:
        return self.row.get(ORDER) if self.pools_orders else None, self.row["seed"]

    @property
    def repeat_name(self) -> str:
        order, seed = self.repeat
        return f"seed {seed}" if order is None else f"order {order}, seed {seed}"

    @property
    def holdout_by(self) -> str:
        """A run that was stored without this setting held its images out by their resized pixels."""
        return str(self.row.get("data.holdout_by") or "resized")

    @property
    def notes(self) -> Sequence[str]:
        return self.row.get("notes") or ()

    @property
    def bound(self) -> str | None:
        """lower or upper, for a method that only shows where the others can lie."""
        return self.row.get("bound")

    @property
    def has_mixture(self) -> bool:
        return bool(self.row.get("mixture.enabled"))

    @property
    def delta(self) -> float:
        """Below this distance components were merged: by the mixture, or by a learner that has a δ of its own."""
        own = (value for name, value in self.settings.items() if name.endswith(".delta"))
        return float(self.settings.get("mixture.delta", next(own, 0)))

    @property
    def has_components(self) -> bool:
        return self.has_mixture or any(session["purity"] is not None for session in self.sessions)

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
        """Those with an effect, without what tells repeats apart."""
        named = {name: value for name, value in self.row.items() if "." in name or name == "evaluate"}
        named["data.split"] = self.split  # a split file is the same wherever it lies
        named |= {ORDER: None} if self.pools_orders else {}
        return hashable({name: value for name, value in named.items() if value is not None})

    @cached_property
    def origin(self) -> Values:
        """What decides a result besides the settings."""
        row = self.row
        return {
            "images": row["images_digest"],
            "session order": self._sessions,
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
        held_out = self.evaluate, self.evaluate == "validation" and self.holdout_by
        return row["images_digest"], self._sessions, held_out, row["continues"], row["absent_pairs"] or 0

    @property
    def _sessions(self) -> Hashable:
        if self.repeat[0] is None:
            return str(self.row["split"])
        return self.row["data.split"], self.row["sessions_planned"], self.row.get("data.first_classes")

    def value(self, metric: Metric) -> float | None:
        if not self.finished:
            return None
        source = self.sessions[-1] if self.sessions and metric.name not in self.row else self.row
        value: float | None = source.get(metric.name)
        return None if value is None else value / metric.scale


@dataclass(frozen=True, eq=False)
class Point:
    """The runs with one identity, one for each seed and order."""

    runs: Sequence[Run]
    """Those that finished."""
    params: Values
    """The values of its sweep's settings."""
    label: str | None = None
    failed: Sequence[Run] = ()
    _estimates: dict[str, Estimate | None] = field(default_factory=dict, repr=False)

    @property
    def first(self) -> Run:
        return (self.runs or self.failed)[0]

    @property
    def can_win(self) -> bool:
        return not self.failed and not self.first.bound

    def by_repeat(self, metric: Metric) -> dict[Repeat, float]:
        return {run.repeat: value for run in self.runs if (value := run.value(metric)) is not None}

    def estimate(self, metric: Metric) -> Estimate | None:
        if metric.name not in self._estimates:
            self._estimates[metric.name] = estimate(self.by_repeat(metric))
        return self._estimates[metric.name]

    def score(self, metric: Metric) -> float:
        """Higher is better."""
        found = self.estimate(metric)
        return metric.better * found.mean if found else float("-inf")


def best_of(points: Iterable[Point], metric: Metric) -> Point | None:
    """Never a bound, nor a point that failed on some seed: the mean of its other seeds would flatter it."""
    entrants = [point for point in points if point.can_win and point.estimate(metric)]
    return max(entrants, key=lambda point: point.score(metric)) if entrants and metric.better else None


def make_points(runs: Iterable[Run], params: Values, label: str | None = None) -> list[Point]:
    ended = (run for run in runs if run.row["status"] in ("finished", "failed"))
    in_order = sorted(ended, key=lambda run: (run.repeat[0] or 0, run.repeat[1], run.finished, run.row["updated"]))
    points = []
    for alike in group(in_order, lambda run: run.identity).values():
        newest = group({run.repeat: run for run in alike}.values(), lambda run: run.finished)
        points.append(Point(newest.get(True, []), params, label, newest.get(False, [])))
    return points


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


def image_set_names(sets: Sequence[Sequence[Run]]) -> list[str]:
    """For the runs on each set of images, its source. Sets of one source also get the settings that tell them apart."""
    names = [runs[0].source for runs in sets]
    facts = [[{**run.settings, "data.holdout_by": run.holdout_by} for run in runs] for runs in sets]
    for places in group(range(len(sets)), lambda place: (names[place], evaluated_on(sets[place]))).values():
        unsteady = {"data.source", *(name for place in places for name in varying(facts[place]))}
        differing = varying([facts[place][0] for place in places])
        telling = [name for name in differing if name.startswith("data.") and name not in unsteady]
        marks = [describe({name: facts[place][0].get(name) for name in telling}) for place in places]
        for place, mark in zip(places, marks, strict=True):
            digest = f"images {sets[place][0].origin['images'][:8]}" * (marks.count(mark) > 1)
            names[place] = ", ".join(filter(None, [names[place], mark, digest]))
    return names


def _mark(part: str, value: object) -> str:
    return value_text(value)[: 8 if part in ("images", "code", "method code") else None]


def load_runs(results: Results) -> dict[str, Run]:
    """By id, the oldest first."""
    sessions = group(results.sessions.to_pylist(), lambda row: row["run_id"])
    rows = sorted(results.runs.to_pylist(), key=lambda row: row["updated"])
    return {row["run_id"]: Run(row["run_id"], row, sessions.get(row["run_id"], [])) for row in rows}

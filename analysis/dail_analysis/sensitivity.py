"""How results change with one setting while everything else stays the same (the paper's Tables 3 and 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, starmap
from typing import Any

from dail_analysis import paper
from dail_analysis.metrics import AVERAGE, Metric
from dail_analysis.names import Values, describe, in_order, listed, value_order, varying
from dail_analysis.runs import (
    METHOD_SETTINGS,
    ORDER,
    Point,
    all_telling_settings,
    best_of,
    evaluated_on,
    group,
    tell_apart,
)
from dail_analysis.sweeps import Sweep
from dail_core.statistics import paired_difference


@dataclass(frozen=True, eq=False)
class Line:
    """Points that differ only in the setting, in the order of its values."""

    points: Sequence[Point]
    others: Values
    """What tells this line from the other lines."""

    @property
    def details(self) -> str:
        """`others` in words. Empty for a study's only line."""
        methods = {point.first.method for point in self.points}
        named = list(methods) if len(methods) == 1 and self.others.keys() & METHOD_SETTINGS else []
        rest = {
            name: value
            for name, value in self.others.items()
            if not (named and name in METHOD_SETTINGS) and (value is not None or name.startswith("data."))
        }
        return ", ".join(filter(None, [*named, describe(rest)]))

    @property
    def name(self) -> str:
        return self.details or listed(point.first.method for point in self.points)

    def best(self, metric: Metric) -> Point | None:
        """None if the points cannot be ranked: by this metric, or because their held-out images differ."""
        return best_of(self.points, metric) if self._can_be_ranked else None

    @cached_property
    def _can_be_ranked(self) -> bool:
        return len(self.points) > 1 and len({point.first.task for point in self.points}) == 1

    @property
    def rivals(self) -> list[Point]:
        """All but the best by average accuracy."""
        best = self.best(AVERAGE)
        return [point for point in self.points if point is not best and not point.first.bound]

    @property
    def span(self) -> float | None:
        """Of average accuracy, over the values that never failed."""
        scores = [point.score(AVERAGE) for point in self.points if point.can_win]
        return max(scores) - min(scores) if scores else None

    def is_worse(self, point: Point, metric: Metric) -> bool | None:
        """Whether the 95% interval of its paired difference from the best shows it. None with too few seeds."""
        best = self.best(metric)
        gap = paired_difference(point.by_repeat(metric), best.by_repeat(metric)) if best else None
        # On the seeds that it shares with the best, a point may even be better.
        return metric.better * gap.mean < -gap.interval if gap and gap.interval is not None else None

    @property
    def greatest_gap(self) -> float | None:
        """The far end of the widest paired 95% interval between two values. None with failures or too few seeds.

        To show that all gaps are small, each interval has to show it, so they need no correction for their number.
        """
        accuracies = [point.by_repeat(AVERAGE) for point in self.points]
        gaps = list(starmap(paired_difference, combinations(accuracies, 2)))
        ends = [abs(gap.mean) + gap.interval for gap in gaps if gap and gap.interval is not None]
        return max(ends) if ends and len(ends) == len(gaps) and not any(it.failed for it in self.points) else None

    def like_best(self, metric: Metric) -> list[Point]:
        """The best point, and those that are not shown to be worse."""
        best = self.best(metric)
        return [it for it in self.points if it is best or (it.can_win and self.is_worse(it, metric) is False)]


@dataclass(frozen=True, eq=False)
class Sensitivity:
    sweep: Sweep
    setting: str
    lines: Sequence[Line]

    @cached_property
    def points(self) -> list[Point]:
        return [point for line in self.lines for point in line.points]

    @cached_property
    def values(self) -> list[Any]:
        return in_order(point.params[self.setting] for point in self.points)

    @property
    def compares_methods(self) -> bool:
        """Its sweep's comparison then says the same, and says it better."""
        return self.setting in METHOD_SETTINGS

    @cached_property
    def evaluate(self) -> str:
        return evaluated_on(point.first for point in self.points)

    @cached_property
    def leading(self) -> list[Line]:
        """The lines by interest: the one through the base, then by their best average accuracy."""

        def interest(line: Line) -> tuple[bool, float]:
            others = {name: value for name, value in line.others.items() if name != "data.split"}
            at_base = bool(self.sweep.base) and others.items() <= self.sweep.base.items()
            return at_base, max(point.score(AVERAGE) if point.can_win else -1 for point in line.points)

        return sorted(self.lines, key=interest, reverse=True)

    @cached_property
    def references(self) -> dict[Point, paper.Reference | None]:
        return {point: paper.in_sensitivity_table(point.first, self.setting) for point in self.points}

    def paper_value(self, point: Point | None, metric: Metric) -> float | None:
        return reference.values.get(metric.name) if point and (reference := self.references[point]) else None

    def is_base(self, value: object) -> bool:
        return self.setting in self.sweep.base and self.sweep.base[self.setting] == value


def sensitivity(sweep: Sweep, setting: str) -> Sensitivity | None:
    """None if the sweep has no finished points that show the setting's effect."""

    def others(point: Point) -> Values:
        return {name: value for name, value in point.params.items() if name != setting}

    def origin(point: Point) -> Values:
        return {part: value for part, value in point.first.origin.items() if part not in _changed_by(setting)}

    points = sorted(sweep.points, key=lambda point: list(map(value_order, point.params.values())))
    lines = list(group(points, lambda point: (*others(point).values(), *origin(point).values())).values())
    if sweep.kind == "grid":
        lines = lines if len(sweep.space.get(setting, ())) != 1 or len(sweep.swept) == 1 else []
    else:
        lines = [line for line in lines if len({point.params[setting] for point in line}) > 1]
    if not lines:
        return None
    fixed = [others(line[0]) for line in lines]
    marks = tell_apart([tuple(values.values()) for values in fixed], [origin(line[0]) for line in lines])
    names = varying(fixed)
    if sweep.kind == "single":
        telling = (*METHOD_SETTINGS, *all_telling_settings([line[0].first for line in lines]))
        names = [name for name in names if name in telling]
    for mark in marks if ORDER in names else ():
        mark.pop("session order", None)
    described = ({name: values[name] for name in names} | mark for values, mark in zip(fixed, marks, strict=True))
    return Sensitivity(sweep, setting, list(map(Line, lines, described)))


def sensitivities(sweep: Sweep) -> list[Sensitivity]:
    settings = () if sweep.kind in ("search", "sobol", "rows", "tuned") else sweep.swept
    return [found for setting in settings if (found := sensitivity(sweep, setting))]


def _changed_by(setting: str) -> tuple[str, ...]:
    """The parts of a run's origin that follow from the setting."""
    if setting.startswith("data."):
        return "images", "session order"
    return {
        "method.name": ("method code",),
        "model.backbone": ("backbone code", "images"),
        "train.precision": ("precision",),
    }.get(setting, ())

"""How results change with one setting while everything else stays the same (the paper's Tables 3 and 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dail_analysis import paper
from dail_analysis.metrics import AVERAGE, Metric
from dail_analysis.names import Values, describe, in_order, value_order, varying
from dail_analysis.runs import METHOD_SETTINGS, Point, all_telling_settings, evaluated_on, group, listed, tell_apart
from dail_analysis.statistics import paired_difference
from dail_analysis.sweeps import Sweep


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
        best = max(self.points, key=lambda point: point.score(metric))
        one_task = len({point.first.task for point in self.points}) == 1
        return best if metric.better and one_task and best.estimate(metric) and len(self.points) > 1 else None

    def like_best(self, metric: Metric) -> list[Point]:
        """The best point, and those that the 95% interval of their paired difference from it does not show worse."""
        if not (best := self.best(metric)):
            return []
        reference = best.by_seed(metric)
        differences = ((point, paired_difference(point.by_seed(metric), reference)) for point in self.points)
        # On the seeds that it shares with the best, a point may even be better.
        return [
            point
            for point, gap in differences
            if point is best or (gap and gap.interval is not None and metric.better * gap.mean >= -gap.interval)
        ]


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
            at_base = bool(self.sweep.base) and line.others.items() <= self.sweep.base.items()
            return at_base, max(point.score(AVERAGE) for point in line.points)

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
    described = ({name: values[name] for name in names} | mark for values, mark in zip(fixed, marks, strict=True))
    return Sensitivity(sweep, setting, list(map(Line, lines, described)))


def sensitivities(sweep: Sweep) -> list[Sensitivity]:
    settings = () if sweep.kind in ("search", "rows") else sweep.swept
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

"""How results change with one setting while everything else stays the same (the paper's Tables 3 and 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dail_analysis import paper
from dail_analysis.metrics import AVERAGE, FINAL, Metric
from dail_analysis.names import Values, describe, full_name, in_order, short_name, value_order, varying
from dail_analysis.runs import Point, evaluated_on, group, tell_apart
from dail_analysis.statistics import paired_difference
from dail_analysis.sweeps import Sweep
from dail_analysis.tables import INTERVAL_NOTE, Cell, Column, Row, Table, constants_of, setting_cell


@dataclass(frozen=True, eq=False)
class Line:
    """Points that differ only in the setting, in the order of its values."""

    points: Sequence[Point]
    others: Values
    """What tells this line from the other lines."""

    @property
    def name(self) -> str:
        return describe(self.others) or self.points[0].first.method

    def best(self, metric: Metric) -> Point | None:
        """None if the points cannot be ranked: by this metric, or because their held-out images differ."""
        best = max(self.points, key=lambda point: point.score(metric))
        one_task = len({point.first.task for point in self.points}) == 1
        return best if metric.better and one_task and best.estimate(metric) and len(self.points) > 1 else None

    def like_best(self, metric: Metric) -> list[Point]:
        """The best point, and those whose paired difference from it has a 95% interval that holds zero."""
        if not (best := self.best(metric)):
            return []
        reference = best.by_seed(metric)
        differences = ((point, paired_difference(point.by_seed(metric), reference)) for point in self.points)
        return [point for point, gap in differences if point is best or (gap and gap.differs_from_zero is False)]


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

    def paper_value(self, point: Point, metric: Metric) -> float | None:
        return reference.values.get(metric.name) if (reference := self.references[point]) else None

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
    described = ({name: values[name] for name in names} | mark for values, mark in zip(fixed, marks, strict=True))
    return Sensitivity(sweep, setting, list(map(Line, lines, described)))


def sensitivities(sweep: Sweep) -> list[Sensitivity]:
    settings = () if sweep.kind in ("search", "rows") else sweep.swept
    return [found for setting in settings if (found := sensitivity(sweep, setting))]


def sensitivity_table(study: Sensitivity, metrics: Sequence[Metric] = (FINAL, AVERAGE)) -> Table:
    """The last metric decides which value is the best."""
    others = list(dict.fromkeys(name for line in study.lines for name in line.others))
    compared = [m for m in metrics if any(study.paper_value(point, m) is not None for point in study.points)]
    columns = [Column(short_name(name)) for name in (*others, study.setting)]
    places = {}
    for metric in metrics:
        places[metric] = len(columns)
        columns += metric_columns(metric.short, metric, compared=metric in compared)
    columns += [Column("Seeds"), Column("Note")]

    rows, judge = [], metrics[-1]
    for line in study.lines:
        best, like_best = {metric: line.best(metric) for metric in metrics}, line.like_best(judge)
        for point in line.points:
            value = point.params[study.setting]
            cells = [setting_cell(line.others.get(name)) for name in others] + [setting_cell(value)]
            for metric in metrics:
                cells += metric_cells(point, metric, study.paper_value(point, metric), compared=metric in compared)
            rank = "best" if point is best[judge] else "≈ best" if point in like_best else ""
            cells += [len(point.runs), ", ".join(filter(None, ["base" if study.is_base(value) else "", rank]))]
            rows.append(Row(cells, {0: point.first.id}, frozenset(places[m] for m in metrics if best[m] is point)))

    notes = [INTERVAL_NOTE]
    if judge.better:
        notes[0] += f" Best: by {judge.short}. ≈ best: the 95% interval of the paired difference from it holds zero."
    if {FINAL, AVERAGE} & set(metrics):
        notes += paper.notes_on(study.references.values())
    title = f"{study.sweep.name}: sensitivity to {full_name(study.setting)}"
    return Table(title, columns, rows, constants_of(point.first for point in study.points), notes)


def metric_columns(name: str, metric: Metric, *, compared: bool) -> list[Column]:
    beside = [Column(f"{name} paper", metric.digits), Column(f"{name} diff", metric.digits, signed=True)]
    return [Column(name, metric.digits), *(beside if compared else ())]


def metric_cells(point: Point | None, metric: Metric, theirs: float | None, *, compared: bool) -> list[Cell]:
    ours = point.estimate(metric) if point else None
    beside = [theirs, ours.mean - theirs if ours and theirs is not None else None]
    return [ours, *(beside if compared else ())]


def _changed_by(setting: str) -> tuple[str, ...]:
    """The parts of a run's origin that follow from the setting."""
    if setting.startswith("data."):
        return "images", "session order"
    return {
        "method.name": ("method code",),
        "model.backbone": ("backbone code", "images"),
        "train.precision": ("precision",),
    }.get(setting, ())

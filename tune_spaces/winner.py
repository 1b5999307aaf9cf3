"""How a search ends: its winner against the base, both retrained on all training images."""

import json
from dataclasses import asdict, dataclass, replace

from dail_core.settings import Flat, Settings
from dail_core.statistics import Repeat, paired_difference
from tune_spaces.job_queue import Grid, Member, Planner
from tune_spaces.space import ORDER, Space
from tune_spaces.sweep_record import SweepRecord

_ROLES = ("winner", "base")


@dataclass(frozen=True)
class Best:
    trial: int
    run_id: str
    """Of the trial, which was scored on validation images."""
    params: Flat
    settings: Flat
    validation_accuracy: float
    run_file: str
    pareto: list[int]
    """The trials that no other beats on every objective."""
    winner_test_accuracy: list[float]
    """Average accuracy on the test images, for each seed and order on which both retrainings finished."""
    base_test_accuracy: list[float]
    test_difference: float | None
    """Winner minus base, averaged over those."""
    test_difference_interval: tuple[float, float] | None
    """Paired 95% t-interval. It needs two seeds or orders."""
    is_base: bool
    """No trial beat the base."""
    failed_retrainings: int
    """Of the winner."""

    def to_json(self) -> dict[str, object]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [f"best: trial {self.trial}, {self.validation_accuracy:.2f}% on validation images. See {self.run_file}"]
        if len(self.pareto) > 1:
            lines.append(f"Pareto front: trials {', '.join(map(str, self.pareto))}")
        if self.is_base:
            lines.append("No trial beat the base.")
        elif self.test_difference is not None:
            interval = self.test_difference_interval
            spread = (
                f"95% interval {interval[0]:+.2f} to {interval[1]:+.2f}" if interval else "one seed, so no interval"
            )
            lines.append(f"winner minus base, retrained, on test images: {self.test_difference:+.2f} points ({spread})")
        if self.failed_retrainings:
            lines.append(f"Do not rely on these settings: {self.failed_retrainings} of their retrainings failed.")
        return "\n".join(lines)


def retraining(record: SweepRecord, space: Space, winner: Member, first_number: int, plan: Planner) -> Grid:
    on_test = replace(space, base=space.base | {"evaluate": "test"})
    base = space.base_settings.flat()
    roles = {"winner": winner.point.params, "base": {name: base[name] for name in space.axes}}
    points = [
        (role, on_test.point(params, seed, order=order))
        for role, params in roles.items()
        for seed, order in space.repeats
    ]
    record.put([], drop=[number for number in record.trials if number >= first_number + len(points)])
    return Grid(record, {first_number + n: (role, it, plan(it.settings)) for n, (role, it) in enumerate(points)})


def judge(record: SweepRecord, space: Space, front: list[Member], retrained: list[Member]) -> Best:
    """Compares the retrained runs, and writes the winner into the store as a run file."""
    winner = front[0]
    retrained = sorted(retrained, key=lambda member: member.trial)
    settings, base_settings = (next(it.point.settings for it in retrained if it.role == role) for role in _ROLES)
    name = f"winners/{record.id}.toml"
    record.files.write(name, _run_file(settings).encode())

    ours, base = (_scores(retrained, role) for role in _ROLES)
    gap = paired_difference(ours, base)
    return Best(
        trial=winner.trial,
        run_id=winner.result.run_id,
        params=winner.point.params,
        settings=settings.effective(),
        validation_accuracy=record.trials[winner.trial]["values"][0],
        run_file=record.files.path(name),
        pareto=[member.trial for member in front],
        winner_test_accuracy=[ours[repeat] for repeat in ours if repeat in base],
        base_test_accuracy=[base[repeat] for repeat in ours if repeat in base],
        test_difference=gap.mean if gap else None,
        test_difference_interval=(
            (gap.mean - gap.interval, gap.mean + gap.interval) if gap and gap.interval is not None else None
        ),
        is_base=settings.effective() == base_settings.effective(),
        failed_retrainings=sum(it.role == "winner" and it.result.status == "failed" for it in retrained),
    )


def _scores(retrained: list[Member], role: str) -> dict[Repeat, float]:
    return {
        (it.point.settings.effective().get(ORDER), it.point.settings.seed): accuracy
        for it in retrained
        if it.role == role and (accuracy := it.result.average_accuracy) is not None
    }


def _run_file(settings: Settings) -> str:
    # JSON's numbers, strings and lists are also TOML's.
    given = {name: value for name, value in settings.effective().items() if value is not None}
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in given.items())

"""How a search ends: its winner against the base, both retrained on all training images."""

import json
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from dail_core.settings import Flat, Settings
from tune_spaces.job_queue import Grid, Member, Planner
from tune_spaces.space import Space
from tune_spaces.sweep_record import SweepRecord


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
    """Average accuracy on the test images, for each seed on which both retrainings finished."""
    base_test_accuracy: list[float]
    test_difference: float | None
    """Winner minus base, averaged over those seeds."""
    test_difference_interval: tuple[float, float] | None
    """Paired 95% t-interval. It needs two seeds."""

    def to_json(self) -> dict[str, object]:
        return asdict(self)


def retraining(record: SweepRecord, space: Space, winner: Member, first_number: int, plan: Planner) -> Grid:
    on_test = replace(space, base=space.base | {"evaluate": "test"})
    base = space.base_settings.flat()
    roles = {"winner": winner.point.params, "base": {name: base[name] for name in space.axes}}
    points = [(role, on_test.point(params, seed)) for role, params in roles.items() for seed in space.seeds]
    record.put([], drop=[number for number in record.trials if number >= first_number + len(points)])
    return Grid(record, {first_number + n: (role, it, plan(it.settings)) for n, (role, it) in enumerate(points)})


def judge(record: SweepRecord, space: Space, front: list[Member], retrained: list[Member]) -> Best:
    """Compares the retrained runs, and writes the winner into the store as a run file."""
    winner = front[0]
    settings = next(member.point.settings for member in retrained if member.role == "winner")
    settings = settings.model_copy(update={"seed": space.seeds[0]})
    name = f"winners/{record.id}.toml"
    record.files.write(name, _run_file(settings).encode())

    scores = {(it.role, it.point.settings.seed): it.result.average_accuracy for it in retrained}
    both = ((scores["winner", seed], scores["base", seed]) for seed in space.seeds)
    pairs = [(ours, base) for ours, base in both if ours is not None and base is not None]
    differences = [ours - base for ours, base in pairs]
    return Best(
        trial=winner.trial,
        run_id=winner.result.run_id,
        params=winner.point.params,
        settings=settings.effective(),
        validation_accuracy=record.trials[winner.trial]["values"][0],
        run_file=record.files.path(name),
        pareto=[member.trial for member in front],
        winner_test_accuracy=[ours for ours, _ in pairs],
        base_test_accuracy=[base for _, base in pairs],
        test_difference=fmean(differences) if pairs else None,
        test_difference_interval=_interval(differences) if len(pairs) > 1 else None,
    )


def _interval(differences: list[float]) -> tuple[float, float]:
    from scipy import stats

    half = float(stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences))
    return fmean(differences) - half, fmean(differences) + half


def _run_file(settings: Settings) -> str:
    # JSON's numbers, strings and lists are also TOML's.
    given = {name: value for name, value in settings.effective().items() if value is not None}
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in given.items())

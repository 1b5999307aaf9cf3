"""Whether a search's conclusions are true: `python -m benchmarks.conclusions [SWEEPS]`.

Made-up accuracies with known effects and noise go through the real sampler, pruner and analysis, all in memory.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import numpy as np

from dail.commands.text import columns
from dail_analysis.importance import NEGLIGIBLE_POINTS, NEGLIGIBLE_SHARE
from dail_analysis.search import Search
from dail_analysis.sweeps import make_sweep
from dail_core.runs.walk import RunResult
from dail_core.store.files import Files
from tune_spaces.files import load_space
from tune_spaces.job_queue import Job
from tune_spaces.search import SearchQueue
from tune_spaces.sweep_record import SweepRecord

SESSIONS, VALIDATION_IMAGES = 5, 500
RANGES: dict[str, Any] = {
    "mixture.delta": {"low": 0.4, "high": 1.0},
    "mixture.m": {"low": 5, "high": 60},
    "mixture.lambda_max": {"low": 0.01, "high": 1.0, "log": True},
    "mixture.beta": {"low": 0.1, "high": 10.0, "log": True},
    "mixture.eta": {"low": 0.01, "high": 1.0, "log": True},
    "train.lr": {"low": 0.0001, "high": 1.0, "log": True},
}
SCENARIOS = {
    "one of 5 times the noise, two of a tenth of that": (5.0, 0.5, 0.5),
    "one of 30 times the noise, two of a tenth of that": (30.0, 3.0, 3.0),
}
"""Effects in points. The other three settings have none, and the noise between runs is 1."""


@dataclass(frozen=True)
class Truth:
    effect: float
    curve: Callable[[Any], Any]
    """From 0 to 1, over a range from 0 to 1."""


def made_up(effect: float, random: np.random.Generator) -> Truth:
    """A slope, a peak, a plateau or a cliff, either way round."""
    at, turned = random.uniform(0.25, 0.75), random.random() < 0.5
    shapes = (lambda x: x, lambda x: -((x - at) ** 2), lambda x: -np.exp(-4 * x), lambda x: np.tanh(8 * (x - at)))
    shape = shapes[random.integers(len(shapes))]
    heights = shape(np.linspace(0, 1, 1001))
    return Truth(effect, lambda x: (shape(1 - x if turned else x) - heights.min()) / np.ptp(heights))


def place(setting: str, value: float) -> float:
    span = RANGES[setting]
    low, high, at = (np.log if span.get("log") else np.array)([span["low"], span["high"], value])
    return float((at - low) / (high - low))


class _InMemory(SweepRecord):
    def _write(self, *what: Any) -> None:
        pass


def search(
    files: Files, seed: int, accuracy: Callable[[dict[str, Any]], list[float] | None], trials: int = 30
) -> Search:
    """`accuracy` gives a trial's sessions from its settings, or None if it fails."""
    space = load_space({"seeds": [seed], "search": RANGES | {"trials": trials}})
    record = _InMemory(files, space, "made-up", space.trials)
    stream = SimpleNamespace(sessions=[SimpleNamespace(holdout=range(VALIDATION_IMAGES * n)) for n in range(1, 6)])
    plan: Any = lambda settings: SimpleNamespace(id="none", settings=settings, stream=stream)  # noqa: E731
    queue = SearchQueue(record, space, plan)
    job: Job | None
    while job := queue.ask():
        if (sessions := accuracy(job.run.settings.flat())) is None:
            queue.tell(job, RunResult("none", "failed", error="diverged"))
            continue
        done = 1
        while queue.tell(job, RunResult("none", "finished" if done == SESSIONS else "running", sessions[:done])):
            done += 1
    return Search(make_sweep(record.sweep | {"status": "finished"}, list(record.trials.values()), {}))


def simulate(files: Files, effects: tuple[float, ...], seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    names = random.permutation(list(RANGES)).tolist()
    truths = {name: made_up(effect, random) for name, effect in zip(names, (*effects, 0, 0, 0), strict=True)}

    def accuracy(settings: dict[str, Any]) -> list[float]:
        level = 55 + sum(it.effect * it.curve(place(name, settings[name])) for name, it in truths.items())
        return list(level + random.normal(0, 1) + random.normal(0, 0.3, SESSIONS) - 3 * np.arange(SESSIONS))

    searched = search(files, seed, accuracy)
    found = {effect.setting: effect for effect in searched.importance.effects}
    cleared = {name: searched.importance.verdict(effect) == "no effect" for name, effect in found.items()}
    # Smaller effects than these may rightly be called none.
    real = [name for name, it in truths.items() if it.effect >= max(NEGLIGIBLE_POINTS, NEGLIGIBLE_SHARE * effects[0])]
    return {
        "ranked first": next(iter(found)) == names[0],
        "said to matter": found[names[0]].matters,
        "no effect, said to matter": fmean(found[name].matters for name in names[3:]),
        "no effect, said to be none": fmean(cleared[name] for name in names[3:]),
        "a real effect, said to be none": fmean(cleared[name] for name in real),
        "interval holds": fmean(found[name].low <= it.effect <= found[name].high for name, it in truths.items()),
        "holds, of the largest": found[names[0]].low <= effects[0] <= found[names[0]].high,
        "trials pruned": 1 - len(searched.finished) / len(searched.trials),
    }


def rates(effects: tuple[float, ...], seeds: range) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        sweeps = [simulate(Files(folder, create=True), effects, seed) for seed in seeds]
    return {name: fmean(sweep[name] for sweep in sweeps) for name in sweeps[0]}


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(columns([{"effects": name} | rates(effects, range(count)) for name, effects in SCENARIOS.items()]))

"""What a search or a Sobol' design found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, variance

import numpy as np

from dail_analysis.importance import Importance, importance
from dail_analysis.interactions import Indices, sobol_indices
from dail_analysis.metrics import AVERAGE, METRICS
from dail_analysis.names import short_name
from dail_analysis.runs import evaluated_on, group
from dail_analysis.samples import Sample, Scale, scale_of
from dail_analysis.sweeps import Sweep, Trial
from dail_core.statistics import unbeaten

SAMPLED = ("search", "sobol")
"""The kinds of sweep whose points are sampled from ranges."""


@dataclass(frozen=True, eq=False)
class Search:
    sweep: Sweep

    @cached_property
    def trials(self) -> list[Trial]:
        return [trial for trial in self.sweep.trials if trial.role not in ("winner", "base")]

    @cached_property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "finished" and trial.values]

    @cached_property
    def ended(self) -> list[Trial]:
        """Finished or pruned."""
        return [trial for trial in self.trials if trial.status in ("finished", "pruned") and trial.curve]

    @cached_property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "failed"]

    @cached_property
    def ranked(self) -> list[Trial]:
        """Finished trials only: a pruned trial's early accuracy would flatter it."""
        return sorted(self.finished, key=lambda trial: -trial.values[0])

    @cached_property
    def evaluate(self) -> str:
        return "validation" if self.sweep.kind == "search" else evaluated_on(self.sweep.runs)

    @property
    def objectives(self) -> list[str]:
        """Their titles."""
        names = list(self.sweep.objectives)[1:]
        others = (METRICS[name].axis(self.evaluate) if name in METRICS else short_name(name) for name in names)
        return [AVERAGE.axis(self.evaluate), *others]

    def cost(self, trial: Trial, objective: int) -> float:
        """In the unit of its title."""
        name = list(self.sweep.objectives)[objective]
        return trial.values[objective] / (METRICS[name].scale if name in METRICS else 1)

    @cached_property
    def pareto_front(self) -> list[Trial]:
        """The trials that no other beats in one objective without losing in another."""
        return [self.finished[place] for place in reversed(unbeaten([trial.values for trial in self.finished]))]

    @cached_property
    def sessions(self) -> int:
        return max((len(trial.curve) for trial in self.ended), default=0)

    @cached_property
    def common_sessions(self) -> int:
        """How many sessions every trial got through."""
        return min((len(trial.curve) for trial in self.ended if trial.status == "pruned"), default=self.sessions)

    def common_score(self, trial: Trial) -> float:
        return trial.curve[: self.common_sessions][-1]

    def scale(self, setting: str) -> Scale:
        return scale_of(self.sweep, setting, [trial.params[setting] for trial in self.trials])

    @cached_property
    def sample(self) -> Sample:
        """Every trial, over the sessions that they have in common."""
        return self._sample(self.ended, list(map(self.common_score, self.ended)))

    @cached_property
    def importance(self) -> Importance:
        whole = self._sample(self.finished, [trial.values[0] for trial in self.finished])
        samples = {self.sessions: whole, self.common_sessions: self.sample} if self.ended else {}
        failures = self._sample([*self.ended, *self.failed], [0] * len(self.ended) + [1] * len(self.failed))
        return importance(samples, failures)

    @cached_property
    def indices(self) -> Indices | None:
        return sobol_indices(self.sample) if self.sweep.kind == "sobol" else None

    @cached_property
    def seed_noise(self) -> float | None:
        """The standard deviation of average accuracy between runs of one setting, where any were repeated."""
        repeated = {point.first: list(point.by_repeat(AVERAGE).values()) for point in self.sweep.points}
        variances = [variance(values) for values in repeated.values() if len(values) > 1]
        return fmean(variances) ** 0.5 if variances else None

    def _sample(self, trials: Sequence[Trial], values: Sequence[float]) -> Sample:
        """A point that has several seeds counts once."""
        points = group(zip(trials, values, strict=True), lambda it: tuple(it[0].params.values())).values()
        means = [fmean(value for _, value in alike) for alike in points]
        return Sample(self.sweep, [alike[0][0].params for alike in points], np.array(means))

"""What a search found. Only trials with all their sessions count: a pruned trial's early accuracy would flatter it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dail_analysis.metrics import AVERAGE, METRICS
from dail_analysis.names import in_order, short_name, value_text
from dail_analysis.sweeps import Sweep, Trial
from dail_analysis.tables import Column, Row, Table, constants_of, setting_cell, setting_column

if TYPE_CHECKING:
    import optuna

FEWEST_FOR_IMPORTANCE = 5


@dataclass(frozen=True, eq=False)
class Search:
    sweep: Sweep

    @cached_property
    def trials(self) -> list[Trial]:
        return [trial for trial in self.sweep.trials if trial.role == "trial"]

    @cached_property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "finished" and trial.values]

    @cached_property
    def ranked(self) -> list[Trial]:
        """By the first objective, which is the validation accuracy."""
        return sorted(self.finished, key=lambda trial: -trial.values[0])

    @property
    def objectives(self) -> list[str]:
        """Their titles. Searches are always judged on validation images."""
        names = list(self.sweep.objectives)[1:]
        others = (METRICS[name].axis("validation") if name in METRICS else short_name(name) for name in names)
        return [AVERAGE.axis("validation"), *others]

    def is_log(self, setting: str) -> bool:
        span = self.sweep.space.get(setting)
        return isinstance(span, dict) and bool(span.get("log"))

    @cached_property
    def pareto_front(self) -> list[Trial]:
        """The trials that no other beats in one objective without losing in another."""
        front = [self.finished[trial.number] for trial in self._study.best_trials]
        return sorted(front, key=lambda trial: trial.values[-1])

    @cached_property
    def importance(self) -> dict[str, float]:
        """Optuna's PED-ANOVA: each setting's share in reaching the best trials. Empty while trials are too few."""
        if len(self.finished) < FEWEST_FOR_IMPORTANCE or len({trial.values[0] for trial in self.finished}) < 2:
            return {}
        from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

        # Its default, the best tenth, is too few trials in a small search.
        evaluator = PedAnovaImportanceEvaluator(target_quantile=max(0.1, 2.5 / len(self.finished)))
        with warnings.catch_warnings(action="ignore"):
            # With a target, PED-ANOVA takes the lowest values for the best.
            shares = get_param_importances(self._study, evaluator=evaluator, target=lambda trial: -trial.values[0])
        return {name: float(share) for name, share in shares.items()}

    @cached_property
    def _study(self) -> "optuna.Study":
        import optuna

        ways = optuna.study.StudyDirection
        directions = [ways.MAXIMIZE if way == "max" else ways.MINIMIZE for way in self.sweep.objectives.values()]
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(directions=directions)
        optuna.logging.set_verbosity(verbosity)
        distributions = {setting: self._distribution(setting) for setting in self.sweep.swept}
        ranges = {setting for setting in distributions if isinstance(self.sweep.space.get(setting), dict)}
        study.add_trials(
            optuna.trial.create_trial(
                params={name: value if name in ranges else value_text(value) for name, value in trial.params.items()},
                distributions=distributions,
                values=list(trial.values),
            )
            for trial in self.finished
        )
        return study

    def _distribution(self, setting: str) -> Any:
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        values = in_order(trial.params[setting] for trial in self.finished)
        if isinstance(span := self.sweep.space.get(setting), dict):
            low, high = min(span["low"], *values), max(span["high"], *values)
            return FloatDistribution(low, high, log=self.is_log(setting))
        return CategoricalDistribution(list(map(value_text, values)))


def trial_table(search: Search, trials: Sequence[Trial] | None = None) -> Table:
    """The finished trials, the best first."""
    trials = search.ranked if trials is None else trials
    front = set(search.pareto_front) if len(search.objectives) > 1 and trials else None
    columns = [Column("Trial"), *map(setting_column, search.sweep.swept), Column(AVERAGE.short, 2)]
    rows = [
        Row(
            [trial.number, *map(setting_cell, trial.params.values()), trial.values[0]]
            + ([] if front is None else ["on the front" if trial in front else ""]),
            {0: trial.run.id} if trial.run else {},
            frozenset([len(columns) - 1] if trial is search.ranked[0] else []),
        )
        for trial in trials
    ]
    constants = constants_of(trial.run for trial in trials if trial.run) | {"evaluate": "validation"}
    note = f"{len(trials)} of {len(search.finished)} finished trials, each with one seed."
    columns += [] if front is None else [Column("Pareto")]
    return Table(f"{search.sweep.title}: finished trials", columns, rows, constants, [note])

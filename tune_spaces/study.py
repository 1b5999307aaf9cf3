"""A search's Optuna study, which is always rebuilt from the store's trial records."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from dail_core.settings import Flat
from dail_core.store.stages import Row

FIRST_RUNG = 2
"""Session 1 says little about a setting, since nothing can be forgotten yet."""
KEEP_ONE_IN = 3

ENDS = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Study:
    """Samples with TPE and prunes with asynchronous successive halving (ASHA)."""

    def __init__(self, sweep: Row, trials: Iterable[Row], seed: int = 0, storage: Any = None) -> None:
        """`sweep` is a row of `sweeps`; `trials` are the rows of its trials that have ended."""
        base, objectives = json.loads(sweep["base"]), json.loads(sweep["objectives"])
        self._axes: dict[str, Any] = json.loads(sweep["space"])
        self._distributions = {name: _distribution(axis, base[name]) for name, axis in self._axes.items()}
        self._has_curves = len(objectives) == 1
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.optuna = optuna.create_study(
            study_name=study_name(sweep),
            storage=storage,
            directions=["maximize" if direction == "max" else "minimize" for direction in objectives.values()],
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=FIRST_RUNG, reduction_factor=KEEP_ONE_IN),
        )
        for row in trials:
            trial, _ = self.ask(json.loads(row["params"]))
            # Asking again whether to prune restores the rungs that later trials compete on.
            for session, value in enumerate(row["curve"] or (), start=1):
                self.should_prune(trial, session, value)
            self.end(trial, row)

    def ask(self, wanted: Flat | None = None) -> tuple[optuna.Trial, Flat]:
        """A new trial and its settings: sampled, or as near to `wanted` as the space allows."""
        if wanted is not None:
            self.optuna.enqueue_trial(dict(self._nearest(wanted)))
        trial = self.optuna.ask(self._distributions)
        return trial, {name: self._to_setting(name, value) for name, value in trial.params.items()}

    def should_prune(self, trial: optuna.Trial, session: int, value: float) -> bool:
        if not self._has_curves:
            return False
        trial.report(value, session)
        return trial.should_prune()

    def end(self, trial: optuna.Trial, row: Row) -> None:
        for name in ("trial", "run_id", "error"):
            if row[name] is not None:
                trial.set_user_attr(name, row[name])
        self.optuna.tell(trial, row["values"], ENDS[row["status"]])

    def _nearest(self, wanted: Flat) -> Iterable[tuple[str, Any]]:
        for name, axis in self._axes.items():
            value = wanted[name]
            if isinstance(axis, Mapping) and value is not None:
                yield name, min(max(value, axis["low"]), axis["high"])
            elif isinstance(axis, list) and value in axis:
                yield name, _choice(value)

    def _to_setting(self, name: str, value: Any) -> Any:
        axis = self._axes[name]
        return next(it for it in axis if _choice(it) == value) if isinstance(axis, list) else value


def study_name(sweep: Row) -> str:
    return f"{sweep['name']} {sweep['sweep_id']}"


def _distribution(axis: Any, base_value: object) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution([_choice(value) for value in axis])
    kind = FloatDistribution if isinstance(base_value, float) else IntDistribution
    return kind(axis["low"], axis["high"], log=axis["log"])


def _choice(value: Any) -> Any:
    """Optuna's choices cannot be lists."""
    return json.dumps(value) if isinstance(value, list) else value

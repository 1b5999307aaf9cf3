"""A search's Optuna study, which is always rebuilt from the store's trial records."""

import json
from collections.abc import Iterable
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from dail_core.settings import Flat
from dail_core.store.stages import Row
from tune_spaces.design import Range

ENDS = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Study:
    """Samples with TPE or, given a `storage`, keeps the trials for Optuna's own tools."""

    def __init__(self, sweep: Row, trials: Iterable[Row], seed: int = 0, storage: Any = None) -> None:
        """`sweep` is a row of `sweeps`; `trials` are the rows of its trials that have ended."""
        base, objectives = json.loads(sweep["base"]), json.loads(sweep["objectives"])
        self._axes: dict[str, list[Any] | Range] = {
            name: axis if isinstance(axis, list) else Range(**axis) for name, axis in json.loads(sweep["space"]).items()
        }
        self._distributions = {name: _distribution(axis, base.get(name)) for name, axis in self._axes.items()}
        self._has_curves = len(objectives) == 1
        # TPE ignores a failed trial, and would keep returning to its values. It ranks one pruned at once as the worst.
        self._ends = ENDS if storage else ENDS | {"failed": TrialState.PRUNED}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.optuna = optuna.create_study(
            study_name=study_name(sweep),
            storage=storage,
            directions=["maximize" if direction == "max" else "minimize" for direction in objectives.values()],
            sampler=optuna.samplers.TPESampler(seed=seed),
        )
        for row in trials:
            self.end(self.ask(json.loads(row["params"]))[0], row)

    def ask(self, wanted: Flat | None = None) -> tuple[optuna.Trial, Flat]:
        """A new trial and its settings: sampled, or as near to `wanted` as the space allows."""
        if wanted is not None:
            self.optuna.enqueue_trial(dict(self._nearest(wanted)))
        trial = self.optuna.ask(self._distributions)
        return trial, {name: self._to_setting(name, value) for name, value in trial.params.items()}

    def discard(self, trial: optuna.Trial) -> None:
        self.optuna.tell(trial, state=TrialState.FAIL)

    def end(self, trial: optuna.Trial, row: Row) -> None:
        for name in ("trial", "run_id", "error", "reason"):
            if row.get(name) is not None:
                trial.set_user_attr(name, row[name])
        if self._has_curves and row["status"] != "failed":
            for session, value in enumerate(row["curve"] or (), start=1):
                trial.report(value, session)
        self.optuna.tell(trial, row["values"], self._ends[row["status"]])

    def _nearest(self, wanted: Flat) -> Iterable[tuple[str, Any]]:
        for name, axis in self._axes.items():
            value = wanted.get(name)
            if isinstance(axis, Range) and value is not None:
                yield name, min(max(value, axis.low), axis.high)
            elif isinstance(axis, list) and value in axis:
                yield name, _choice(value)

    def _to_setting(self, name: str, value: Any) -> Any:
        axis = self._axes[name]
        return next(it for it in axis if _choice(it) == value) if isinstance(axis, list) else value


def study_name(sweep: Row) -> str:
    return f"{sweep['name']} {sweep['sweep_id']}"


def _distribution(axis: list[Any] | Range, base_value: object) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution([_choice(value) for value in axis])
    if axis.is_whole(base_value):
        return IntDistribution(int(axis.low), int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)


def _choice(value: Any) -> Any:
    """Optuna's choices cannot be lists."""
    return json.dumps(value) if isinstance(value, list) else value

"""Sweeps with their trials and points. Runs that belong to none are gathered as if they did."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from dail_analysis.names import Values, hashable, varying
from dail_analysis.runs import ORDER, Point, Run, evaluated_on, group, image_set_names, make_points
from dail_core.store.reader import Results
from dail_core.user_paths import PLACES


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    status: str
    params: Values
    run: Run | None
    """None until the run has a record."""
    role: str = "point"
    label: str | None = None
    error: str | None = None
    curve: Sequence[float] = ()
    """The running mean of accuracy after each session."""
    values: Sequence[float] = ()
    reason: str | None = None
    """Why it was pruned."""
    chosen_by: str | None = None

    @property
    def why_it_stopped(self) -> str:
        if self.status == "failed":
            return (self.error or "no cause was recorded").strip().rpartition("\n")[2]
        because = self.reason or "behind the best third of the trials"
        return f"after session {len(self.curve)}: {because}" if self.status == "pruned" else ""


@dataclass(frozen=True, eq=False)
class Sweep:
    id: str
    name: str
    kind: str
    """grid, vary, search, sobol, rows or tuned; single for runs outside any sweep."""
    status: str
    swept: Sequence[str]
    trials: Sequence[Trial]
    planned: int
    points: Sequence[Point]
    """Of finished and failed runs. A search's are those of its final retraining."""
    base: Values = field(default_factory=dict)
    space: Values = field(default_factory=dict)
    objectives: Mapping[str, str] = field(default_factory=dict)
    has_namesake: bool = False

    @property
    def title(self) -> str:
        return f"{self.name} ({self.id[:6]})" if self.has_namesake else self.name

    @property
    def results(self) -> Sequence[Point]:
        """Its points or, of a search, its trials as points."""
        return _points(it for it in self.trials if it.role == "trial") if self.kind == "search" else self.points

    @cached_property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(trial.run for trial in self.trials if trial.run))


def load_sweeps(results: Results, runs: Mapping[str, Run]) -> list[Sweep]:
    """The newest first, then the single runs."""
    trials = group(results.trials.sort_by("trial").to_pylist(), lambda row: row["sweep_id"])
    rows = results.sweeps.sort_by([("started", "descending")]).to_pylist()
    sweeps = [make_sweep(row, trials.get(row["sweep_id"], []), runs) for row in rows]
    names = Counter(sweep.name for sweep in sweeps)
    sweeps = [replace(sweep, has_namesake=names[sweep.name] > 1) for sweep in sweeps]
    members = {run for sweep in sweeps for run in sweep.runs}
    return sweeps + gather(run for run in runs.values() if run not in members)


def gather(runs: Iterable[Run], name: str = "Single runs") -> list[Sweep]:
    """One sweep for each image set and hold-out, over whichever settings differ between its runs."""
    sweeps, sets = [], list(group(runs, lambda run: (run.origin["images"], run.evaluate)).values())
    for number, (alike, source) in enumerate(zip(sets, image_set_names(sets), strict=True), 1):
        swept = [setting for setting in varying([run.settings for run in alike]) if setting not in PLACES]
        trials = [
            Trial(place, run.row["status"], {s: run.settings.get(s) for s in swept}, run, error=run.row["error"])
            for place, run in enumerate(alike)
        ]
        title = f"{name} on {source} ({evaluated_on(alike)})"
        sweeps.append(Sweep(f"single-{number}", title, "single", "", swept, trials, len(trials), _points(trials)))
    return sweeps


def make_sweep(row: Values, trial_rows: Sequence[Values], runs: Mapping[str, Run]) -> Sweep:
    kind, base, swept = row["kind"], hashable(json.loads(row["base"] or "{}")), list(row["swept"] or ())
    # Where the order is sampled, or set by a row, points differ in their orders and are not repeated over them.
    pools_orders = len(row.get("orders") or ()) > 1 or (ORDER in swept and kind == "grid")
    swept = [name for name in swept if name != "seed" and not (pools_orders and name == ORDER)]
    trials = []
    for trial in trial_rows:
        given = base | hashable(json.loads(trial["params"] or "{}"))
        run, curve, values = runs.get(trial["run_id"]), trial["curve"] or (), trial["values"] or ()
        if run and pools_orders:
            run = replace(run, pools_orders=True)
        if run and run.finished and kind == "sobol":
            totals = accumulate(session["accuracy"] for session in run.sessions)
            curve, values = [total / count for count, total in enumerate(totals, 1)], [run.row["average_accuracy"]]
        trials.append(
            Trial(
                number=trial["trial"],
                status=trial["status"],
                params={name: given.get(name) for name in swept},
                run=run,
                role=trial["role"],
                label=trial["label"] or (trial["role"] if trial["role"] in ("winner", "base") else None),
                error=trial["error"],
                curve=curve,
                values=values,
                reason=trial.get("reason"),
                chosen_by=trial.get("chosen_by"),
            )
        )
    return Sweep(
        id=row["sweep_id"],
        name=row["name"],
        kind=kind,
        status=row["status"],
        swept=swept,
        trials=trials,
        planned=row["trials_planned"] or len(trials),
        points=_points(trial for trial in trials if trial.role != "trial"),
        base=base,
        space=json.loads(row["space"] or "{}"),
        objectives=json.loads(row["objectives"] or "{}"),
    )


def _points(trials: Iterable[Trial]) -> list[Point]:
    return [
        point
        for (label, _), alike in group(trials, lambda trial: (trial.label, tuple(trial.params.values()))).items()
        for point in make_points((trial.run for trial in alike if trial.run), alike[0].params, label)
    ]

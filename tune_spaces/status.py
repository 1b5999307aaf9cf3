"""How far a store's sweeps and runs have come. It only reads, so it is safe beside a running sweep."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from dail_core.store.reader import Results
from dail_core.store.stages import Row
from tune_spaces.sweep_record import HEARTBEAT_SECONDS

SILENCE = timedelta(seconds=3 * HEARTBEAT_SECONDS)
"""After this long without a heartbeat, a sweep counts as killed."""

_OF_RUN = ("run_id", "status", "error", "sessions_done", "sessions_planned", "average_accuracy", "final_accuracy")


def sweep_status(results: Results) -> list[Row]:
    """Each sweep, oldest first, with the count of its trials in each state and the cause of each failure."""
    trials: dict[str, list[Row]] = defaultdict(list)
    for trial in results.trials.to_pylist():
        trials[trial["sweep_id"]].append(trial)
    sweeps = sorted(results.sweeps.to_pylist(), key=lambda sweep: sweep["started"])
    return [_summary(sweep, trials[sweep["sweep_id"]]) for sweep in sweeps]


def run_status(results: Results) -> list[Row]:
    """Each run, the one that changed last at the end."""
    trials = results.trials.select(["run_id", "sweep_id"]).to_pylist()
    killed = {sweep["sweep_id"]: sweep["updated"] for sweep in results.sweeps.to_pylist() if _is_killed(sweep)}
    members = {trial["run_id"] for trial in trials}
    orphans = {trial["run_id"]: killed[trial["sweep_id"]] for trial in trials if trial["sweep_id"] in killed}
    runs = results.runs.select([*_OF_RUN, "tags", "updated"]).sort_by("updated").to_pylist()
    for run in runs:
        # A run that has changed since its sweep was killed has been taken up by another command.
        last_beat = orphans.get(run["run_id"])
        if run["status"] == "running" and last_beat and run["updated"] < last_beat + SILENCE:
            run["status"] = "interrupted"
    return [run | {"in_sweep": run["run_id"] in members} for run in runs]


def _is_killed(sweep: Row) -> bool:
    return bool(sweep["status"] == "running" and datetime.now(UTC) - sweep["updated"] > SILENCE)


def _summary(sweep: Row, trials: list[Row]) -> Row:
    is_killed = _is_killed(sweep)
    counts = Counter(trial["status"] for trial in trials)
    counts["queued"] += max(0, sweep["trials_planned"] - len(trials))
    if is_killed:
        counts["queued"] += counts.pop("running", 0)
    failures = [trial for trial in trials if trial["status"] == "failed"]
    return {name: sweep[name] for name in ("sweep_id", "name", "kind", "tags", "started", "updated")} | {
        "status": "killed" if is_killed else sweep["status"],
        "trials": {status: counts[status] for status in ("queued", "running", "finished", "pruned", "failed")},
        "failures": [{name: trial[name] for name in ("trial", "run_id", "params", "error")} for trial in failures],
    }

"""How far a store's sweeps and runs have come. It only reads, so it is safe beside a running sweep."""

from collections import Counter, defaultdict

from dail_core.store.activity import is_killed, killed_runs
from dail_core.store.reader import Results
from dail_core.store.stages import Row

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
    members, killed = set(results.trials["run_id"].to_pylist()), killed_runs(results)
    runs = sorted(results.runs.select([*_OF_RUN, "tags", "updated"]).to_pylist(), key=lambda run: run["updated"])
    return [
        run
        | {"status": "interrupted" if run["run_id"] in killed else run["status"], "in_sweep": run["run_id"] in members}
        for run in runs
    ]


def _summary(sweep: Row, trials: list[Row]) -> Row:
    was_killed = is_killed(sweep)
    counts = Counter(trial["status"] for trial in trials)
    counts["queued"] += max(0, sweep["trials_planned"] - len(trials))
    if was_killed:
        counts["queued"] += counts.pop("running", 0)
    failures = [trial for trial in trials if trial["status"] == "failed"]
    return {name: sweep[name] for name in ("sweep_id", "name", "kind", "tags", "started", "updated")} | {
        "status": "killed" if was_killed else sweep["status"],
        "trials": {status: counts[status] for status in ("queued", "running", "finished", "pruned", "failed")},
        "failures": [{name: trial[name] for name in ("trial", "run_id", "params", "error")} for trial in failures],
    }

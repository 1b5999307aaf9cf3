"""Which sweeps and runs of a store are at work."""

from datetime import UTC, datetime, timedelta

from dail_core.store.reader import Results
from dail_core.store.stages import Row

HEARTBEAT_SECONDS = 60
SILENCE = timedelta(seconds=3 * HEARTBEAT_SECONDS)
"""After this long without a heartbeat, a sweep counts as killed."""


def is_killed(sweep: Row) -> bool:
    return bool(sweep["status"] == "running" and datetime.now(UTC) - sweep["updated"] > SILENCE)


def killed_runs(results: Results) -> set[str]:
    """Those whose record still says `running`, though their sweep was killed."""
    killed = {sweep["sweep_id"]: sweep["updated"] for sweep in results.sweeps.to_pylist() if is_killed(sweep)}
    trials = results.trials.select(["run_id", "sweep_id"]).to_pylist()
    last_beats = {trial["run_id"]: killed[trial["sweep_id"]] for trial in trials if trial["sweep_id"] in killed}
    return {
        run["run_id"]
        for run in results.runs.select(["run_id", "status", "updated"]).to_pylist()
        # A run that has changed since its sweep was killed has been taken up by another command.
        if run["status"] == "running" and (beat := last_beats.get(run["run_id"])) and run["updated"] < beat + SILENCE
    }


def work_in_progress(results: Results) -> set[str]:
    """The ids of the running sweeps and runs. A run on its own has no heartbeat, so a killed one is among them."""
    sweeps = {it["sweep_id"] for it in results.sweeps.to_pylist() if it["status"] == "running" and not is_killed(it)}
    runs = {it["run_id"] for it in results.runs.select(["run_id", "status"]).to_pylist() if it["status"] == "running"}
    return sweeps | (runs - killed_runs(results))

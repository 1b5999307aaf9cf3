"""Freeing weights: those between the sessions of runs that have ended, and those of deleted runs."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from dail_core.errors import DamagedFile
from dail_core.store.activity import work_in_progress
from dail_core.store.blobs import Blob
from dail_core.store.files import Files, Location, ReadOnlyFiles, time_of
from dail_core.store.leftovers import Leftovers, blobs_in_states, own_blobs, read_leftovers
from dail_core.store.reader import Results
from dail_core.store.stages import find_stage, read_manifests


@dataclass(frozen=True)
class Cleaned:
    stages: int
    freed_bytes: int


def clean(store: Location, *, dry_run: bool = False) -> Cleaned:
    """Only deletes what the record of an ended or a deleted run names, so work in progress is out of its reach."""
    results = Results(store)
    return free(results, _spare_stages(results), read_leftovers(results.files), dry_run=dry_run)


def free(
    results: Results,
    spare_since: dict[str, float],
    deleted: Sequence[Leftovers],
    *,
    dry_run: bool,
    without: Collection[str] = (),
) -> Cleaned:
    """Frees the spare stages and what `deleted` runs alone needed. The runs and sweeps `without` count as gone."""
    files = results.files
    # A run at work uses stages and blobs before its record names them, and they may be a deleted run's.
    deleted = () if work_in_progress(results) - set(without) else deleted
    spare_since = spare_since | _orphaned_stages(results, deleted, without)
    refuse_if_incomplete(results)
    changing = None if dry_run else Files(files.location)
    delete = changing.delete if changing else lambda name: None

    def is_spare(name: str) -> bool:
        """What is newer than the runs that name its stage was computed again, by a run that needs it."""
        key, _, file = name.partition("/")
        return key in spare_since and (time_of(file) or math.inf) < spare_since[key]

    manifests = {name: size for name, size in _by_stage(files, "stages").items() if is_spare(name)}
    candidates = _blobs_of(results, set(map(_key, manifests)))
    # Manifests go first, and what is needed is looked up afterwards: a run may have just taken a stage up.
    files.for_each(lambda name: delete(f"stages/{name}"), manifests)

    results = results if dry_run else Results(files.location)
    if deleted and work_in_progress(results) - set(without):
        candidates -= {blob for it in deleted for blob in it.blobs}
        deleted = ()
    runs = [
        run for run in results.runs.select(["run_id", "status", "state"]).to_pylist() if run["run_id"] not in without
    ]
    refuse_if_incomplete(results)
    kept = {_key(name) for name in _by_stage(files, "stages") if name not in manifests}
    needed = _blobs_of(results, kept) | blobs_in_states(runs)
    sizes = files.sizes("blobs")
    spare = candidates.union(*(it.blobs for it in deleted)) - needed
    doomed = {blob.name: size for blob in spare if (size := sizes.get(blob.name.removeprefix("blobs/"))) is not None}

    # No record names the fit that a run was in when it stopped, so its checkpoint goes with the last unfinished run.
    all_ended = all(run["status"] in ("finished", "pruned") for run in runs)
    abandoned_before = max((it.time for it in deleted if all_ended), default=0)
    for name, size in _by_stage(files, "checkpoints").items():
        is_abandoned = (time_of(name.partition("/")[2]) or math.inf) < abandoned_before
        if is_abandoned or is_spare(name) or find_stage(files, _key(name)):
            doomed[f"checkpoints/{name}"] = size
    files.for_each(delete, doomed)
    if changing:
        for it in deleted:
            it.settle(changing)
    return Cleaned(len(set(map(_key, manifests))), sum(manifests.values()) + sum(doomed.values()))


def refuse_if_incomplete(results: Results) -> None:
    if results.absent:
        raise DamagedFile("Nothing was cleaned: while a record is missing or damaged, what its run needs is unknown.")


def _orphaned_stages(results: Results, deleted: Sequence[Leftovers], without: Collection[str]) -> dict[str, float]:
    """Those of deleted runs that no other run names, each with the time of its deletion."""
    sessions = results.sessions.select(["run_id", "fit_key", "consolidate_key"]).to_pylist()
    named = {it[key] for it in sessions if it["run_id"] not in without for key in ("fit_key", "consolidate_key")}
    return {key: it.time for it in deleted for key in it.stages if key not in named}


def _spare_stages(results: Results) -> dict[str, float]:
    """For each, when the last run that names it ended."""
    columns = ["run_id", "status", "sessions_done", "updated"]
    runs = {run["run_id"]: run for run in results.runs.select(columns).to_pylist()}
    open_sweeps = {sweep["sweep_id"] for sweep in results.sweeps.to_pylist() if sweep["status"] != "finished"}
    trials = results.trials.to_pylist()
    in_open_sweep = {trial["run_id"] for trial in trials if trial["sweep_id"] in open_sweeps}
    # One sweep may still be walking a run that another has ended.
    in_progress = {trial["run_id"] for trial in trials if trial["status"] == "running"}
    named: dict[str, float] = {}
    needed: set[str] = set()
    for session in results.sessions.select(["run_id", "session", "fit_key", "consolidate_key"]).to_pylist():
        run, keys = runs[session["run_id"]], {session["fit_key"], session["consolidate_key"]}
        named |= {key: max(named.get(key, 0), run["updated"].timestamp()) for key in keys}
        # A sweep's later trials are likely to share a first session with its earlier ones.
        is_shared = session["session"] == 1 and run["run_id"] in in_open_sweep
        if is_shared or run["run_id"] in in_progress or run["status"] not in ("finished", "pruned"):
            needed |= keys
        elif session["session"] == run["sessions_done"]:
            needed.add(session["consolidate_key"])
    return {key: ended for key, ended in named.items() if key not in needed}


def _blobs_of(results: Results, keys: Iterable[str]) -> set[Blob]:
    found = results.files.for_each(lambda key: list(read_manifests(results.files, key)), keys)
    return {blob for manifests in found for manifest in manifests for blob in own_blobs(manifest.state)}


def _by_stage(files: ReadOnlyFiles, folder: str) -> dict[str, int]:
    return {name: size for name, size in files.sizes(folder).items() if "/" in name}


def _key(name: str) -> str:
    return name.partition("/")[0]

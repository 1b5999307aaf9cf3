"""Freeing the weights that lie between the sessions of runs that have ended."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass

from dail_core.errors import DamagedFile
from dail_core.store.blobs import Blob
from dail_core.store.files import Files, Location, ReadOnlyFiles, time_of
from dail_core.store.reader import Results
from dail_core.store.stages import find_stage, read_manifests
from dail_core.store.state import State


@dataclass(frozen=True)
class Cleaned:
    stages: int
    freed_bytes: int


def clean(store: Location, *, dry_run: bool = False) -> Cleaned:
    """Only deletes what an ended run's record names, so work in progress is out of its reach."""
    results = Results(store)
    files, spare_since = results.files, _spare_stages(results)
    if results.absent:
        raise DamagedFile("Nothing was cleaned: while a record is missing or damaged, what its run needs is unknown.")
    delete = (lambda name: None) if dry_run else Files(files.location).delete

    def is_spare(name: str) -> bool:
        """What is newer than the runs that name its stage was computed again, by a run that needs it."""
        key, _, file = name.partition("/")
        return key in spare_since and (time_of(file) or math.inf) < spare_since[key]

    manifests = {name: size for name, size in _by_stage(files, "stages").items() if is_spare(name)}
    candidates = _blobs_of(results, set(map(_key, manifests)))
    # Manifests go first, and what is needed is looked up afterwards: a run may have just taken a stage up.
    for name in manifests:
        delete(f"stages/{name}")

    results = Results(store)
    kept = {_key(name) for name in _by_stage(files, "stages") if name not in manifests}
    states = [State.from_json(json.loads(text)) for text in results.runs["state"].to_pylist() if text]
    needed = _blobs_of(results, kept).union(*(state.blobs for state in states))
    doomed = {blob.name: size for blob in candidates - needed if (size := files.size(blob.name)) is not None}
    for name, size in _by_stage(files, "checkpoints").items():
        if is_spare(name) or find_stage(files, _key(name)):
            doomed[f"checkpoints/{name}"] = size
    for name in doomed:
        delete(name)
    return Cleaned(len(set(map(_key, manifests))), sum(manifests.values()) + sum(doomed.values()))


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
    return {blob for manifests in found for manifest in manifests for blob in manifest.state.blobs}


def _by_stage(files: ReadOnlyFiles, folder: str) -> dict[str, int]:
    return {name: size for name, size in files.sizes(folder).items() if "/" in name}


def _key(name: str) -> str:
    return name.partition("/")[0]

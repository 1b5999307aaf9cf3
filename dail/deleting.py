"""`dail.delete`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.filesize import decimal

from dail.commands.text import columns, percent, printable
from dail_core.errors import BadInput, DailError, DamagedFile
from dail_core.store.activity import work_in_progress
from dail_core.store.clean import free
from dail_core.store.files import Files, Location
from dail_core.store.leftovers import Leftovers, read_leftovers
from dail_core.store.owners import NotFound, find_owner
from dail_core.store.reader import Results
from dail_core.store.records import delete_record, versions
from dail_core.store.stages import Row
from dail_core.store.tags import delete_tags
from tune_spaces.sweep_record import delete_sweep, first_start

_OF_RUN = ["run_id", "status", "method_title", "data.source", "final_accuracy", "tags", "continues", "updated"]


@dataclass(frozen=True)
class Deletion:
    sweeps: list[Row]
    runs: list[Row]
    kept: dict[str, str]
    """The runs of those sweeps that stay, each with the reason."""
    freed_bytes: int
    waits_for: list[str]
    """Running sweeps and runs, which may be using the weights. `dail clean` frees those once they have ended."""
    done: bool = False

    def __str__(self) -> str:
        sweeps = [{"sweep": it["sweep_id"], "name": it["name"], "tags": _tags(it)} for it in self.sweeps]
        runs = [
            {"run": it["run_id"], "status": it["status"], "method": it["method_title"], "images": it["data.source"]}
            | {"final": percent(it["final_accuracy"]), "tags": _tags(it)}
            for it in self.runs
        ]
        kept = "\n".join(printable(f"Run {run_id} stays: {reason}.") for run_id, reason in self.kept.items())
        return "\n\n".join(filter(None, [columns(sweeps), columns(runs), kept, self.summary]))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    @property
    def summary(self) -> str:
        what = f"{'Deleted' if self.done else 'This deletes'} {len(self.sweeps)} sweep(s) and {len(self.runs)} run(s)"
        if self.waits_for:
            return (
                f"{what}. Their weights stay while {', '.join(self.waits_for[:3])} may be using them: "
                "run `dail clean` once nothing is running."
            )
        return f"{what}, with {decimal(self.freed_bytes)} of weights that no other run needs."


def delete(
    *runs_or_sweeps: str,
    store: Location = "results",
    dry_run: bool = False,
    force: bool = False,
    confirm: Callable[[Deletion], bool] | None = None,
) -> Deletion:
    """Deletes runs, and sweeps with the runs that are theirs alone, and frees the weights that no other run needs.

    A `dry_run` only tells what would go. `confirm` is shown the same, and decides. `force` also deletes what is
    marked as running, as a run is whose process was killed.
    """
    if not runs_or_sweeps:
        raise BadInput("Name the runs or sweeps to delete.")
    results = Results(store)
    deletion, leftovers = _plan(results, runs_or_sweeps, force)
    gone = _ids(deletion)
    if dry_run or confirm:
        notes = [*read_leftovers(results.files), leftovers]
        deletion = replace(deletion, freed_bytes=free(results, {}, notes, dry_run=True, without=gone).freed_bytes)
        if dry_run or not (confirm and confirm(deletion)):
            return deletion
        # The question may have stood for hours.
        deletion, leftovers = _plan(Results(store), runs_or_sweeps, force)
        if _ids(deletion) != gone:
            raise DailError("The store has changed since that was shown, so nothing was deleted. Repeat the command.")

    files = Files(store)
    leftovers.write(files)
    # Whatever was named goes after what belongs to it, so after an interruption the same command finds the rest.
    records = [name for run_id, names in versions(files, "runs").items() if run_id in gone for name in reversed(names)]
    for name in records:
        delete_record(files, "runs", name)
    delete_tags(files, (run["run_id"] for run in deletion.runs))
    for sweep in sorted(deletion.sweeps, key=lambda sweep: sweep["kind"] == "tuned"):
        delete_sweep(files, sweep["sweep_id"])
    freed = free(Results(store), {}, read_leftovers(files), dry_run=False)
    return replace(deletion, freed_bytes=freed.freed_bytes, done=True)


def _plan(results: Results, given: Sequence[str], force: bool) -> tuple[Deletion, Leftovers]:
    named = {owner for text in given if (owner := _owner(results, text))}
    runs = {it["run_id"]: it for it in results.runs.to_pylist()}
    sweeps, trials = {it["sweep_id"]: it for it in results.sweeps.to_pylist()}, results.trials.to_pylist()
    results.table("sessions")
    if results.absent:
        raise DamagedFile("Nothing was deleted: while a record is missing or damaged, what its run needs is unknown.")

    doomed_sweeps = _with_their_searches(named & sweeps.keys(), sweeps, trials)
    holders: dict[str, set[str]] = defaultdict(set)
    for trial in (trial for trial in trials if trial["sweep_id"] in sweeps and trial["run_id"] in runs):
        holders[trial["run_id"]].add(trial["sweep_id"])
    candidates = {run_id for run_id in runs if run_id in named or holders[run_id] & doomed_sweeps}

    kept: dict[str, str] = {}
    for run_id in sorted(candidates):
        if others := holders[run_id] - doomed_sweeps:
            kept[run_id] = f"it belongs to the sweep {min(others)} ({sweeps[min(others)]['name']})"
        elif run_id not in named and runs[run_id]["tags"]:
            kept[run_id] = f"it has the tag {runs[run_id]['tags'][0]}"
        elif run_id not in named and runs[run_id]["updated"] < min(first_start(sweeps[it]) for it in holders[run_id]):
            kept[run_id] = "it was in the store before the sweep"
    for run_id in (runs.keys() - candidates) | kept.keys():
        while (earlier := runs[run_id]["continues"]) in runs:
            if earlier in candidates:
                kept.setdefault(earlier, f"run {run_id} continues it")
            run_id = earlier
    if needed := sorted(named & kept.keys()):
        raise BadInput(f"Run {needed[0]} cannot be deleted alone: {kept[needed[0]]}. Name that too, or keep both.")

    doomed, at_work = candidates - kept.keys(), work_in_progress(results)
    if (running := at_work & (doomed | doomed_sweeps)) and not force:
        raise BadInput(f"{min(running)} is running. Stop it first or, if its process was killed, add --force.")
    deletion = Deletion(
        sweeps=[
            {name: sweeps[it][name] for name in ("sweep_id", "name", "kind", "tags")} for it in sorted(doomed_sweeps)
        ],
        runs=[{name: runs[run_id].get(name) for name in _OF_RUN} for run_id in sorted(doomed)],
        kept=kept,
        freed_bytes=0,
        waits_for=sorted(at_work - running),
    )
    return deletion, Leftovers.of(results, doomed, [*named, *given])


def _owner(results: Results, text: str) -> str | None:
    """None for what an earlier call has deleted without freeing its weights."""
    if any(text in note.asked_for for note in read_leftovers(results.files)):
        try:
            return find_owner(results.files, text)
        except NotFound:
            return None
    return find_owner(results.files, text)


def _with_their_searches(named: set[str], sweeps: dict[str, Row], trials: list[Row]) -> set[str]:
    """A tuned comparison takes along the searches that chose its settings, unless they are needed or tagged."""
    links = {(trial["sweep_id"], trial["chosen_by"]) for trial in trials if trial["chosen_by"] in sweeps}
    needed = {search: sweep for sweep, search in links if sweep not in named}
    if search := min(named & needed.keys(), default=None):
        raise BadInput(f"The search {search} chose the settings of {needed[search]}. Name that too, or keep both.")
    return named | {search for _, search in links if search not in needed and not sweeps[search]["tags"]}


def _ids(deletion: Deletion) -> set[str]:
    return {it["sweep_id"] for it in deletion.sweeps} | {it["run_id"] for it in deletion.runs}


def _tags(row: Row) -> str | None:
    return ", ".join(row["tags"]) or None

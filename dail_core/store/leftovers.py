"""What deleted runs leave behind. It is noted before their records go, since nothing else would lead to it then."""

import json
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from dail_core.hashing import digest_bytes
from dail_core.store.blobs import Blob
from dail_core.store.files import Files, ReadOnlyFiles, unique_name
from dail_core.store.reader import Results
from dail_core.store.records import delete_record, owner_of, run_versions, versions
from dail_core.store.stages import Row, read_manifests
from dail_core.store.state import State
from dail_core.store.tags import delete_tags


@dataclass(frozen=True)
class Leftovers:
    asked_for: list[str]
    """The ids and names by which the deletion can be repeated."""
    records: list[str]
    stages: list[str]
    blobs: list[Blob]
    time: float
    file: str | None = None

    @classmethod
    def of(cls, results: Results, run_ids: Collection[str], asked_for: Iterable[str]) -> Self:
        files, sessions = results.files, results.table("sessions", run_ids)
        keys = sorted({str(key) for column in ("fit_key", "consolidate_key") for key in sessions[column].to_pylist()})
        runs = [run for run in results.runs.select(["run_id", "state"]).to_pylist() if run["run_id"] in run_ids]
        stages = files.for_each(lambda key: [it.state for it in read_manifests(files, key)], keys)
        states = [*(state for states in stages for state in states), *_states(runs)]
        blobs = {blob for state in states for blob in own_blobs(state)}
        records = [name for names in files.for_each(lambda it: run_versions(files, it), run_ids) for name in names]
        return cls(list(asked_for), records, keys, list(blobs), time.time())

    def write(self, files: Files) -> None:
        content = json.dumps(vars(self), default=vars).encode()
        files.write(f"deleting/{unique_name()}.{digest_bytes(content)}.json", content)

    def settle(self, files: Files) -> None:
        """Once the weights are freed: what remains of the records that have lost their head, and the note itself."""
        present = versions(files, "runs")
        headless = [name for name in self.records if name not in present.get(owner_of(name), ())]
        for name in (name for name in headless if files.size(f"index/{owner_of(name)}/{name}") is not None):
            delete_record(files, "runs", name)
        delete_tags(files, set(map(owner_of, headless)) - present.keys())
        if self.file:
            files.delete(self.file)


def read_leftovers(files: ReadOnlyFiles) -> list[Leftovers]:
    """The oldest first. A note that was cut off came before anything was deleted."""
    found = []
    for file in (f"deleting/{name}" for name in files.sizes("deleting")):
        if content := files.read_intact(file):
            note = json.loads(content)
            found.append(Leftovers(**note | {"blobs": [Blob(**blob) for blob in note["blobs"]], "file": file}))
    return found


def own_blobs(state: State) -> set[Blob]:
    """A pretrained network is never freed: the next run would have to download it again."""
    pretrained = state.architecture.get("pretrained")
    return {blob for blob in state.blobs if vars(blob) != pretrained}


def blobs_in_states(runs: Iterable[Row]) -> set[Blob]:
    return {blob for state in _states(runs) for blob in state.blobs}


def _states(runs: Iterable[Row]) -> list[State]:
    return [State.from_json(json.loads(run["state"])) for run in runs if run["state"]]

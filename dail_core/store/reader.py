"""A store's results as Arrow tables."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray

from dail_core.errors import BadInput, DamagedFile
from dail_core.progress import say
from dail_core.store.blobs import read_blob
from dail_core.store.files import Location, ReadOnlyFiles
from dail_core.store.records import owner_of, read_files, read_heads, versions
from dail_core.store.schema import RUN_TABLES, make_table
from dail_core.store.state import State
from dail_core.store.tags import checked_tag, tags_in

_MOST_THREADS = 4
_FILES_WORTH_A_THREAD = 10


class Results:
    """Each table is read when it is first used, and does not change afterwards.

    With a `tag`, the tables hold only the runs and sweeps that have it, and all that belongs to those sweeps.
    """

    def __init__(self, store: Location, tag: str | None = None) -> None:
        self.files = ReadOnlyFiles(store)
        self._absent: set[str] = set()
        self._chosen = None if tag is None else self._ids_under(checked_tag(tag))

    def _ids_under(self, tag: str) -> set[str]:
        chosen = {owner for owner, tags in self.tags.items() if tag in tags}
        if not chosen:
            known = ", ".join(sorted({it for tags in self.tags.values() for it in tags})) or "none"
            raise BadInput(f"Nothing in {self.files} has the tag {tag!r}. Its tags: {known}.")
        trials = self._every_trial.to_pylist()
        chosen |= {trial["chosen_by"] for trial in trials if trial["sweep_id"] in chosen and trial["chosen_by"]}
        return chosen | {trial["run_id"] for trial in trials if trial["sweep_id"] in chosen}

    def _is_chosen(self, owner: str) -> bool:
        return self._chosen is None or owner in self._chosen

    @property
    def absent(self) -> list[str]:
        """A sentence for each missing or damaged file that was needed so far. Its rows are left out of the tables."""
        return sorted(self._absent)

    def __repr__(self) -> str:
        return f"<dail results at {self.files.location}: {len(self.runs)} runs>"

    @cached_property
    def _run_records(self) -> dict[str, pa.Table]:
        newest = [names[0] for run_id, names in versions(self.files, "runs").items() if self._is_chosen(run_id)]
        found = self._read_side_by_side("runs", newest)
        # The few that were damaged, or replaced meanwhile.
        for run_id in filter(self._is_chosen, versions(self.files, "runs").keys() - set(map(owner_of, found))):
            found |= read_heads(self.files, "runs", run_id)
        return self._noting_lost("runs", dict(sorted(found.items())))

    def _noting_lost(self, head: str, found: dict[str, pa.Table]) -> dict[str, pa.Table]:
        owners = set(map(owner_of, found))
        for owner, names in versions(self.files, head).items():
            if head == "runs" and not self._is_chosen(owner):
                continue
            # An owner may also have come or gone since the others were read.
            if owner not in owners and not read_heads(self.files, head, owner) and versions(self.files, head, owner):
                self._note_absent(head, names[0])
        return found

    def _note_absent(self, table: str, file: str) -> None:
        note = f"tables/{table}/{file} is missing or damaged. Repeat the command that made it to restore its rows."
        if note not in self._absent:
            self._absent.add(note)
            say(f"{self.files}: {note}")

    def _read_side_by_side(self, table: str, names: Sequence[str]) -> dict[str, pa.Table]:
        """Decoding leaves the interpreter free. One share for each thread: a task for each file costs what it saves."""
        threads = min(_MOST_THREADS, os.cpu_count() or 1, 1 + len(names) // _FILES_WORTH_A_THREAD)
        with ThreadPoolExecutor(threads) as pool:
            shares = pool.map(lambda n: read_files(self.files, table, names[n::threads]), range(threads))
            return {name: rows for share in shares for name, rows in share.items()}

    @cached_property
    def runs(self) -> pa.Table:
        return self._with_tags(_join("runs", self._run_records.values()), "run_id")

    @cached_property
    def sweeps(self) -> pa.Table:
        return self._with_tags(self._of_chosen_sweeps(self._whole("sweeps")), "sweep_id")

    @cached_property
    def trials(self) -> pa.Table:
        return self._of_chosen_sweeps(self._every_trial)

    @cached_property
    def _every_trial(self) -> pa.Table:
        return self._whole("trials")

    @cached_property
    def tags(self) -> dict[str, list[str]]:
        """Under the id of each run and sweep that has any."""
        return tags_in(self._whole("tags").to_pylist())

    def _whole(self, head: str) -> pa.Table:
        return _join(head, self._noting_lost(head, read_heads(self.files, head)).values())

    def _of_chosen_sweeps(self, rows: pa.Table) -> pa.Table:
        if self._chosen is None:
            return rows
        return rows.filter(pa.array(map(self._is_chosen, map(str, rows["sweep_id"].to_pylist())), pa.bool_()))

    def _with_tags(self, rows: pa.Table, ids: str) -> pa.Table:
        tags = [self.tags.get(str(owner), []) for owner in rows[ids].to_pylist()]
        return rows.append_column("tags", pa.array(tags, pa.list_(pa.string())))

    @cached_property
    def sessions(self) -> pa.Table:
        return self.table("sessions")

    @cached_property
    def cells(self) -> pa.Table:
        return self.table("cells")

    @cached_property
    def epochs(self) -> pa.Table:
        return self.table("epochs")

    @cached_property
    def components(self) -> pa.Table:
        return self.table("components")

    @cached_property
    def merges(self) -> pa.Table:
        return self.table("merges")

    @cached_property
    def embeddings(self) -> pa.Table:
        return self.table("embeddings")

    def table(self, name: str, run_ids: Iterable[str] | None = None) -> pa.Table:
        """One of the tables that belong to runs, for all runs or reading only the files of some."""
        return _join(name, self.by_run(name, run_ids).values())

    def by_run(self, name: str, run_ids: Iterable[str] | None = None) -> dict[str, pa.Table]:
        """The same rows as `table`, kept apart under each run's id."""
        if name not in RUN_TABLES:
            raise BadInput(f"There is no table {name!r} of a run. Choose from {', '.join(RUN_TABLES)}.")
        chosen = None if run_ids is None else set(run_ids)
        wanted = [file for file in self._run_records if chosen is None or owner_of(file) in chosen]
        found = self._read_side_by_side(name, wanted)
        for missing in set(wanted) - set(found):
            found[missing] = self._from_successor(name, missing)
        return {owner_of(file): found[file] for file in wanted}

    def _from_successor(self, table: str, file: str) -> pa.Table:
        """A running run replaces its record after each session. Its rows so far are in the new one too."""
        done = self._run_records[file]["sessions_done"][0].as_py()
        tried = {file}
        while untried := set(read_heads(self.files, "runs", owner_of(file))) - tried:
            tried |= untried
            for rows in read_files(self.files, table, untried).values():
                return rows.filter(pa.array(rows["session"].to_numpy() <= done, pa.bool_()))
        self._note_absent(table, file)
        return make_table(table, [])

    def run(self, run_id: str) -> dict[str, Any]:
        """The row of `runs` whose id starts with the given text."""
        found = [table.to_pylist()[0] for table in read_heads(self.files, "runs", run_id).values()]
        if not found and (lost := versions(self.files, "runs", run_id)):
            raise DamagedFile(f"The record of run {min(lost)} in {self.files} is damaged. Repeat its command.")
        if len(found) != 1:
            problem = f"{len(found)} runs have" if found else "No run has"
            raise BadInput(f"{problem} an id that starts with {run_id!r} in {self.files.location}. See `dail status`.")
        return found[0]

    def state(self, run_id: str) -> State:
        """The run's model and memory after its last finished session."""
        if (state := self.run(run_id)["state"]) is None:
            raise BadInput(f"Run {run_id} has not finished a session, so it has no model yet.")
        return State.from_json(json.loads(state))

    def exemplars(self, run_id: str) -> dict[str, NDArray[np.generic]]:
        """The run's memory: `pixels`, `labels` and `domains` (into its state's names), `arrivals`, `components`."""
        memory = self.state(run_id).memory
        return safetensors.numpy.load(read_blob(self.files, memory)) if memory else {}


def _join(name: str, parts: Iterable[pa.Table]) -> pa.Table:
    tables = [make_table(name, []), *parts]
    try:
        joined = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError:
        joined = pa.concat_tables(_clashes_as_text(tables), promote_options="permissive")
    return joined.combine_chunks()


def _clashes_as_text(tables: list[pa.Table]) -> list[pa.Table]:
    """A plug-in's setting can change its type between runs, as its file is edited."""
    fields = defaultdict(set)
    for table in tables:
        for field in table.schema:
            fields[field.name].add(field)
    for name, kinds in fields.items():
        try:
            pa.unify_schemas([pa.schema([field]) for field in kinds], promote_options="permissive")
        except pa.ArrowTypeError:
            tables = [_as_text(table, name) if name in table.column_names else table for table in tables]
    return tables


def _as_text(table: pa.Table, name: str) -> pa.Table:
    texts = [
        value if value is None or isinstance(value, str) else json.dumps(value) for value in table[name].to_pylist()
    ]
    return table.set_column(table.column_names.index(name), name, pa.array(texts, pa.string()))

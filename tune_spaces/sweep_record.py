"""A sweep's rows in the `sweeps` and `trials` tables. They are the truth about what a sweep has done."""

import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from dail_core.errors import DailError, StoreFailed
from dail_core.runs.record import mark_stopped
from dail_core.store.activity import HEARTBEAT_SECONDS
from dail_core.store.files import Files, ReadOnlyFiles
from dail_core.store.records import delete_record, read_heads, versions, write_record
from dail_core.store.schema import make_table
from dail_core.store.stages import Row
from dail_core.store.tags import delete_tags, read_tags, write_tag
from tune_spaces.space import OBJECTIVES, Range, Space

TRIALS_IN_A_RECORD = 32


class SweepRecord:
    def __init__(self, files: Files, space: Space, sweep_id: str, planned: int) -> None:
        self.files, self.id = files, sweep_id
        self.trials = {row["trial"]: row for row in read_trials(files, self.id)}
        self.sweep = _describe(space) | {"sweep_id": self.id, "trials_planned": planned, "started": datetime.now(UTC)}
        for earlier in read_heads(files, "sweeps", self.id).values():
            self.sweep |= {name: earlier.to_pylist()[0].get(name) for name in ("started", "first_started")}
        self._written = defaultdict(list, versions(files, "sweeps", self.id) | versions(files, "trials", self.id))

    def put(self, rows: Iterable[Row], *, drop: Iterable[int] = ()) -> None:
        """Adds, updates or drops trials. Only their own records are written, so the cost is the same for each."""
        batches = {self.trials.pop(number)["trial"] // TRIALS_IN_A_RECORD for number in list(drop)}
        for row in rows:
            self.trials[row["trial"]] = self.trials.get(row["trial"], {}) | row | {"sweep_id": self.id}
            batches.add(row["trial"] // TRIALS_IN_A_RECORD)
        for batch in sorted(batches):
            numbers = range(batch * TRIALS_IN_A_RECORD, (batch + 1) * TRIALS_IN_A_RECORD)
            self._write("trials", f"{self.id}-{batch:05}", [self.trials[n] for n in numbers if n in self.trials])

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Marks the sweep as running, with a heartbeat by which `dail status` tells it from one that was killed."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                with contextlib.suppress(DailError):
                    self._write_sweep("running")

        self._write_sweep("running")
        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            try:
                yield
            except KeyboardInterrupt:
                self.files.stop_waiting()
                raise
            finally:
                ended.set()
                heart.join()
        except BaseException as stop:
            # A store that cannot be written must not hide why the sweep stopped.
            with contextlib.suppress(StoreFailed):
                self._close("failed" if isinstance(stop, Exception) else "interrupted")
            raise
        self._close("failed" if any(row["status"] == "failed" for row in self.trials.values()) else "finished")

    def absorb_earlier(self) -> None:
        """Removes the sweeps of the same name that this one extends, so that each table appears once."""
        members = set(map(_membership, self.trials.values()))
        for table in read_heads(self.files, "sweeps").values():
            other = table.to_pylist()[0]
            is_namesake = other["sweep_id"] != self.id and other["name"] == self.sweep["name"]
            if is_namesake and members.issuperset(map(_membership, read_trials(self.files, other["sweep_id"]))):
                self.sweep["first_started"] = min(map(first_start, (self.sweep, other)))
                self._write_sweep("running")
                for tag in read_tags(self.files, other["sweep_id"]).get(other["sweep_id"], ()):
                    write_tag(self.files, self.id, tag)
                delete_sweep(self.files, other["sweep_id"])

    def _close(self, status: str) -> None:
        self._write_sweep(status)
        rows = [row for row in self.trials.values() if row["status"] == "running"]
        run_ids = {row["run_id"] for row in rows}
        self.files.for_each(lambda run_id: mark_stopped(self.files, run_id, "interrupted"), run_ids)
        self.put(row | {"status": "queued"} for row in rows)

    def _write_sweep(self, status: str) -> None:
        self._write("sweeps", self.id, [self.sweep | {"status": status, "updated": datetime.now(UTC)}])

    def _write(self, head: str, owner: str, rows: list[Row]) -> None:
        tables = {head: make_table(head, rows)}
        name = write_record(self.files, head, owner, tables, final=False, replaces=self._written[owner])
        self._written[owner] = [name]


def read_trials(files: ReadOnlyFiles, sweep_id: str) -> list[Row]:
    return [row for table in read_heads(files, "trials", sweep_id).values() for row in table.to_pylist()]


def first_start(sweep: Row) -> datetime:
    moment: datetime = sweep.get("first_started") or sweep["started"]
    return moment


def delete_sweep(files: Files, sweep_id: str) -> None:
    """Without its runs. Its own row goes last, so that what an interruption leaves can be found."""
    files.delete(f"winners/{sweep_id}.toml")
    delete_tags(files, [sweep_id])
    for head in ("trials", "sweeps"):
        for names in versions(files, head, sweep_id).values():
            for name in reversed(names):
                delete_record(files, head, name)


def _membership(trial: Row) -> tuple[str, ...]:
    return trial["run_id"], trial["role"], trial["label"], trial["varied"], *json.loads(trial["params"])


def _describe(space: Space) -> Row:
    base = space.base_settings
    values: dict[str, object] = {
        name: list(
            {repr(row.settings[name]): row.settings[name] for row in space.rows if name in row.settings}.values()
        )
        for name in space.swept
    }
    values |= {name: axis.model_dump() if isinstance(axis, Range) else axis for name, axis in space.axes.items()}
    objectives = {name: OBJECTIVES[name] for name in space.objectives}
    return {
        "name": space.name,
        "kind": space.kind,
        "evaluate": base.evaluate,
        "seeds": list(space.seeds),
        "orders": list(space.orders) or None,
        "swept": space.swept,
        "base": json.dumps(base.flat()),
        "space": json.dumps(values, default=lambda value: value.tolist()),
        "objectives": json.dumps(objectives) if space.kind == "search" else None,
    }

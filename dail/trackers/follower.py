"""The process that sends runs to one tracker. It follows the store until its standard input closes."""

import importlib
import pickle
import select
import signal
import sys
from collections.abc import Sequence

from dail.starting import spare_pandas
from dail.trackers.curves import Curves, TrackedRun
from dail_core.errors import DamagedFile, without_credentials
from dail_core.store.files import ReadOnlyFiles
from dail_core.store.records import read_file, read_heads, versions
from dail_core.store.tags import read_tags

SECONDS_BETWEEN_LOOKS = 5

_TABLES = ("runs", "sessions", "epochs", "cells")


class Follower:
    def __init__(self, kind: str, place: str, files: ReadOnlyFiles, ids: Sequence[str]) -> None:
        self._tracker: type[TrackedRun] = importlib.import_module(f"dail.trackers.to_{kind}").Run
        self._place, self._files, self._ids = place, files, ids
        self._sent: set[str] = set()
        self._open: dict[str, tuple[TrackedRun, Curves]] = {}

    def look(self) -> list[str]:
        """Sends what is new, and returns the runs whose record could not be read."""
        files, unread = self._files, []
        records, tags = versions(files, "runs"), read_tags(files)
        for run_id, (sweep_id, sweep) in self._members().items():
            if run_id not in records or (record := records[run_id][0]) in self._sent:
                continue
            tables = {it: rows.to_pylist() for it in _TABLES if (rows := read_file(files, it, record)) is not None}
            if len(tables) < len(_TABLES):
                unread.append(run_id)
                continue
            self._send(
                Curves(tables["runs"][0], tables, sweep, sorted({*tags.get(run_id, ()), *tags.get(sweep_id, ())}))
            )
            self._sent.add(record)
        return unread

    def finish(self) -> None:
        # A running run may replace its record while that is read.
        unread = self.look() and self.look()
        for run, curves in self._open.values():
            run.close(curves)
        if unread:
            raise DamagedFile(f"a table of run {unread[0]} is missing or damaged")

    def _members(self) -> dict[str, tuple[str, str | None]]:
        """Each run, with its sweep's id and name."""
        members: dict[str, tuple[str, str | None]] = dict.fromkeys(self._ids, ("", None))
        for sweep_id in self._ids:
            for sweep in read_heads(self._files, "sweeps", sweep_id).values():
                for trials in read_heads(self._files, "trials", sweep_id).values():
                    members |= dict.fromkeys(
                        map(str, trials["run_id"].to_pylist()), (sweep_id, sweep["name"][0].as_py())
                    )
        return members

    def _send(self, curves: Curves) -> None:
        run = self._open.pop(curves.id)[0] if curves.id in self._open else self._tracker(self._place, curves)
        if points := [point for point in curves.points() if point.session > run.sessions]:
            run.add(points)
            run.sessions = points[-1].session
        if curves.row["status"] in ("finished", "pruned"):
            run.close(curves)
        else:
            self._open[curves.id] = run, curves


def main() -> None:
    # Ctrl-C is meant for the run. How that ended is still to be sent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    spare_pandas()
    kind, place, store, ids = pickle.load(sys.stdin.buffer)
    try:
        follower = Follower(kind, place, ReadOnlyFiles(store), ids)
        while not select.select([sys.stdin], [], [], SECONDS_BETWEEN_LOOKS)[0]:
            follower.look()
        follower.finish()
    except Exception as error:  # the clients have no common error
        sys.exit(without_credentials(f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()

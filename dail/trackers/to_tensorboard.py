"""TensorBoard: a folder of event files for each run."""

import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from dail.trackers.curves import Curves, Point


class Run:
    sessions = 0

    def __init__(self, place: str, curves: Curves) -> None:
        self._writer = EventFileWriter(str(Path(place, curves.name)))
        # TensorBoard then drops what an earlier file holds of this run.
        self._write(0, session_log=SessionLog(status=SessionLog.START))
        plain = {name: it if isinstance(it, int | float) else str(it) for name, it in curves.settings.items()}
        self._write(0, summary=hparams_pb(plain, trial_id=curves.name))

    def add(self, points: list[Point]) -> None:
        for point in points:
            self._write_scalars(point.step, point.values)
        self._writer.flush()

    def close(self, curves: Curves) -> None:
        self._write_scalars(curves.row["sessions_done"], curves.final)
        self._writer.close()

    def _write_scalars(self, step: int, values: dict[str, float]) -> None:
        self._write(step, summary=Summary(value=[{"tag": name, "simple_value": it} for name, it in values.items()]))

    def _write(self, step: int, **content: object) -> None:
        self._writer.add_event(Event(wall_time=time.time(), step=step, **content))

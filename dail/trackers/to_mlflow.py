"""MLflow: a run with the tag `dail.run_id`, by which sending it again finds and continues it."""

import re
import time

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from dail.trackers.curves import Curves, Point

_ENDS = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED", "interrupted": "KILLED"}


class Run:
    def __init__(self, place: str, curves: Curves) -> None:
        self._client = client = MlflowClient()
        found = client.get_experiment_by_name(place)
        experiment = found.experiment_id if found else client.create_experiment(place)
        tags = {"dail.run_id": curves.id, "dail.sweep": curves.sweep, "dail.tags": ", ".join(curves.tags)}
        earlier = client.search_runs([experiment], f"tags.`dail.run_id` = '{curves.id}'", max_results=1)
        run = (
            earlier[0]
            if earlier
            else client.create_run(experiment, tags={"dail.run_id": curves.id}, run_name=curves.name)
        )
        self._id, self._known = run.info.run_id, run.data.metrics
        for name in filter(tags.get, tags):
            client.set_tag(self._id, name, tags[name])
        # A parameter cannot change, though the same images may have moved.
        params = [Param(name, str(it)) for name, it in curves.settings.items() if name not in run.data.params]
        client.log_batch(self._id, params=params)
        self.sessions = int(self._known.get("sessions_done", 0))

    def add(self, points: list[Point]) -> None:
        done = points[-1].session
        self._log([*((point.step, point.values) for point in points), (done, {"sessions_done": done})])

    def close(self, curves: Curves) -> None:
        self._log([(0, {name: value for name, value in curves.final.items() if name not in self._known})])
        if end := _ENDS.get(curves.row["status"]):
            self._client.set_terminated(self._id, end)

    def _log(self, steps: list[tuple[int, dict[str, float]]]) -> None:
        now = round(1000 * time.time())
        metrics = [Metric(_key(name), it, now, step) for step, values in steps for name, it in values.items()]
        self._client.log_batch(self._id, metrics)


def _key(name: str) -> str:
    """MLflow takes few characters in a name, and reads it as a path."""
    group, slash, own = name.partition("/")
    return group + slash + re.sub(r"[^\w .-]|^\.", "_", own)[:200]

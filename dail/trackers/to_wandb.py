"""Weights & Biases: a run under dail's own id, so that sending it again continues it."""

import wandb

from dail.trackers.curves import Curves, Point

_SECONDS_TO_UPLOAD = 120


class Run:
    def __init__(self, place: str, curves: Curves) -> None:
        # The machine, code and output of this process are not the run's, and nobody asked for them to be sent.
        settings = wandb.Settings(
            silent=True,
            console="off",
            host="dail",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            finish_timeout=_SECONDS_TO_UPLOAD,
            finish_timeout_raises=True,
        )
        self._run = wandb.init(
            project=place,
            id=curves.id,
            name=curves.name,
            group=curves.sweep,
            tags=curves.tags,
            config=curves.settings,
            resume="allow",
            reinit="create_new",
            settings=settings,
        )
        for group, axis in {"train": "epoch", "session": "session", "domain": "session"}.items():
            self._run.define_metric(f"{group}/*", step_metric=axis)
        self.sessions = int(self._run.summary.get("session", 0))

    def add(self, points: list[Point]) -> None:
        for point in points:
            self._run.log(point.values | {point.axis: point.step})

    def close(self, curves: Curves) -> None:
        self._run.summary.update(curves.final | {"status": curves.row["status"]})
        self._run.finish(exit_code=int(curves.row["status"] == "failed"))

"""`dail.run`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dail.progress import Watch
from dail_core.runs.backend import Backend, DeviceChoice
from dail_core.runs.plan import plan_run
from dail_core.runs.walk import RunResult, compute_here, walk_to_end
from dail_core.settings import anchor_paths, load_layer, resolve
from dail_core.store.files import Files, Location


def run(
    base: str | os.PathLike[str] = "digits",
    settings: Mapping[str, Any] | None = None,
    *,
    store: Location = "results",
    device: DeviceChoice = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> RunResult:
    """Trains a preset or a run file, with `settings` such as `{"mixture.delta": 0.6}` on top.

    Stages that the store already holds are not trained again, so calling again resumes.
    """
    plan = plan_run(resolve(load_layer(base), anchor_paths(settings or {}, Path())), Backend.detect(device))
    files = Files(store, create=True)
    work = plan.images_to_train()

    with Watch(sum(work), f"session 1/{len(work)}", quiet=quiet) as watch:

        def show(result: RunResult) -> None:
            done = len(result.accuracy)
            watch.console.print(
                f"session {done}/{len(work)}: {result.accuracy[-1]:.2f}% {plan.settings.evaluate} accuracy"
            )
            watch.label = f"session {min(done + 1, len(work))}/{len(work)}"
            watch.reach(sum(work[:done]))

        return walk_to_end(plan, files, compute_here(files, threads, watch.advance), show)

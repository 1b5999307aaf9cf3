"""What a sweep would cost, without writing to its store."""

import tempfile
from dataclasses import dataclass
from typing import Self

from dail_core.config import resolve
from dail_core.runs.plan import RunPlan, plan_run
from dail_core.runs.walk import compute_here, stored_result
from dail_core.stages.backend import Backend
from dail_core.store.files import Files, ReadOnlyFiles
from tune_spaces.forecast import Forecast, Missing, forecast
from tune_spaces.sweep import SweepPlan
from tune_spaces.sweep_record import read_trials

_DECIDES_PACE = ("model.backbone", "method.name", "mixture.enabled", "data.image_size", "train.batch_size")
_BATCHES_IN_A_SAMPLE = 4


@dataclass(frozen=True)
class CostEstimate:
    runs: int
    finished_runs: int
    new_stages: int
    shared_stages: int
    """Those that several of the runs need, counted for each but the first."""
    cached_stages: int
    images_to_train: int
    seconds: float
    """For one worker like this machine's `timed_on`."""
    timed_on: str
    disk_bytes: int
    is_upper_bound: bool
    """A search's trials are not known yet, so each counts in full."""


def estimate(sweep: SweepPlan, files: ReadOnlyFiles | None, here: Backend, threads: int | None) -> CostEstimate:
    is_search = sweep.space.kind in ("search", "tuned")
    runs, finished, outlook = (_ahead_of_search if sweep.space.kind == "search" else _ahead_of_grid)(sweep, files)
    for search in sweep.searches.values() if sweep.space.kind == "tuned" else ():
        trials, ended, ahead = _ahead_of_search(search, files, retrains=False)
        runs, finished, outlook = runs + trials, finished + ended, outlook + ahead
    samples: dict[tuple[object, ...], _Sample] = {}
    seconds, disk = 0.0, 0
    for stage in outlook.missing:
        flat = stage.run.settings.flat()
        kind = tuple(flat[name] for name in _DECIDES_PACE)
        sample = samples[kind] = samples.get(kind) or _Sample.of(stage.run, files, here, threads)
        seconds += sample.seconds(stage)
        disk += sample.disk_bytes(stage)
    new, shared, cached = (outlook.counts[name] for name in ("new", "shared", "cached"))
    return CostEstimate(runs, finished, new, shared, cached, outlook.images, seconds, here.device, disk, is_search)


def _ahead_of_grid(sweep: SweepPlan, files: ReadOnlyFiles | None) -> tuple[int, int, Forecast]:
    runs = {run.id: run for _, run in sweep.points}
    finished = {run.id for run in runs.values() if files and stored_result(run, files)}
    outlook = forecast((run for run in runs.values() if run.id not in finished), files)
    outlook.counts["cached"] += sum(2 * len(runs[run_id].stream.sessions) for run_id in finished)
    return len(runs), len(finished), outlook


def _ahead_of_search(sweep: SweepPlan, files: ReadOnlyFiles | None, retrains: bool = True) -> tuple[int, int, Forecast]:
    trials, seeds = read_trials(files, sweep.id) if files else [], sweep.space.seeds
    ended = [it["role"] for it in trials if it["status"] in ("finished", "pruned") and it["seed"] in seeds]
    retrainings = 2 * len(sweep.space.repeats) * retrains
    left = max(0, sweep.space.trials - ended.count("trial"))
    done = ended.count("trial") if left else len(ended)
    left += retrainings - (done - ended.count("trial"))
    return done + left, done, forecast([sweep.plan(sweep.space.base_settings)] * left, None, may_share=False)


class _Scratch(Files):
    """A store to throw away, which also sees the pretrained networks and features of the real one."""

    def __init__(self, folder: str, real: ReadOnlyFiles | None) -> None:
        self.real = real
        super().__init__(folder, create=True)

    def size(self, name: str) -> int | None:
        return real.size(name) if (real := self._lender(name)) else super().size(name)

    def sizes(self, folder: str) -> dict[str, int]:
        return super().sizes(folder) | (real.sizes(folder) if (real := self._lender(folder)) else {})

    def read(self, name: str) -> bytes:
        return real.read(name) if (real := self._lender(name)) else super().read(name)

    def _lender(self, name: str) -> ReadOnlyFiles | None:
        is_lent = name.startswith(("pretrained/", "features/", "blobs/")) and super().size(name) is None
        return self.real if is_lent else None


@dataclass(frozen=True)
class _Sample:
    """Measured on a run's first two sessions, cut down to a few batches."""

    seconds_an_image: float
    seconds_to_consolidate: float
    extractor_bytes: int
    head_bytes: int

    @classmethod
    def of(cls, run: RunPlan, files: ReadOnlyFiles | None, backend: Backend, threads: int | None) -> Self:
        settings, pairs = run.settings, len(run.stream.sessions[0].pairs)
        images = _BATCHES_IN_A_SAMPLE * settings.train.batch_size
        cut = {
            "data.max_per_pair": min(max(4, images // pairs), settings.data.max_per_pair or images),
            "memory.size": min(settings.memory.size, images // 4),
            "train.epochs": 3,
            "train.first_epochs": None,
            "train.recipe": "paper",
            "train.workers": 1,
        }
        small, state = plan_run(resolve(settings.given, cut), backend), None
        with tempfile.TemporaryDirectory(prefix="dail-") as folder:
            compute = compute_here(_Scratch(folder, files), threads)
            for session in range(1, min(2, len(small.stream.sessions)) + 1):
                fit, _ = compute(small.stage("fit", session, state))
                consolidated, _ = compute(small.stage("consolidate", session, fit.state))
                state = consolidated.state
        epochs = fit.rows["epochs"]
        pace = min((epoch["seconds"] for epoch in epochs), default=0) * len(epochs) / max(1, fit.trained_images)
        return cls(pace, consolidated.seconds, fit.state.extractors[-1].size, fit.state.head.size)

    def seconds(self, stage: Missing) -> float:
        return stage.images * self.seconds_an_image if stage.kind == "fit" else self.seconds_to_consolidate

    def disk_bytes(self, stage: Missing) -> int:
        if stage.kind == "fit":
            return self.extractor_bytes + self.head_bytes
        stream = stage.run.stream
        seen = sum(len(session.train) for session in stream.sessions[: stage.session])
        return self.head_bytes + min(seen, stage.run.settings.memory.size) * int(stream.images.pixels[0].nbytes)

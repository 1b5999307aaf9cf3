"""Computing one stage and publishing it. Every worker, local or on a cluster, comes through here."""

import contextlib
import platform
import resource
import sys
import time
from collections.abc import Iterator

import torch

from dail_core.code import check_unchanged
from dail_core.errors import DailError
from dail_core.progress import Advance, unwatched
from dail_core.stages.stage import Code, Stage
from dail_core.store.files import Files
from dail_core.store.stages import Manifest, find_stage, publish_stage
from dail_core.training.checkpoints import Checkpoints
from dail_core.training.consolidate import consolidate
from dail_core.training.fit import fit
from dail_core.training.heap import kept_heap
from dail_core.training.process_group import ProcessGroup
from dail_core.training.workbench import Workbench


def compute_stage(stage: Stage, files: Files, threads: int | None = None, advance: Advance = unwatched) -> Manifest:
    """With several workers, each calls this for a fit stage, and all get the same manifest."""
    _check_worker(stage)
    workers = ProcessGroup(stage.settings.train.workers if stage.kind == "fit" else 1)
    checkpoints = Checkpoints(files, stage.key)
    started, trained = time.perf_counter(), []

    def count(images: int) -> None:
        trained.append(images)
        advance(images)

    with _own_torch_state(stage.device, threads):
        bench = Workbench(stage, files)
        state, rows = fit(bench, workers, checkpoints, count) if stage.kind == "fit" else consolidate(bench)
        manifest = Manifest(
            key=stage.key,
            state=state,
            rows=rows,
            trained_images=sum(trained),
            seconds=time.perf_counter() - started,
            peak_memory_mb=_peak_bytes(stage.device) / 2**20,
            hardware=torch.cuda.get_device_name() if stage.device == "cuda" else platform.machine(),
            threads=torch.get_num_threads(),
        )
    if workers.rank == 0:
        manifest = publish_stage(files, manifest)
        checkpoints.discard()
    workers.wait()
    return manifest if workers.rank == 0 else find_stage(files, stage.key) or manifest


def _check_worker(stage: Stage) -> None:
    check_unchanged()
    if Code.of(stage.settings) != stage.code:
        raise DailError("This worker's training code is not the driver's. Install the same dail on every node.")
    if not torch.__version__.startswith(f"{stage.torch_minor}."):
        raise DailError(f"This worker has torch {torch.__version__}, the driver {stage.torch_minor}. Install the same.")


@contextlib.contextmanager
def _own_torch_state(device: str, threads: int | None) -> Iterator[None]:
    """Sets torch up for a stage, and leaves it as it was for the caller, who may be in a notebook."""
    before = torch.get_num_threads(), torch.backends.cudnn.benchmark
    torch.set_num_threads(threads or before[0])
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    if gpus:
        torch.backends.cudnn.benchmark = True
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    try:
        with torch.random.fork_rng(gpus), torch.enable_grad(), contextlib.nullcontext() if gpus else kept_heap():
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.benchmark = before[1]


def _peak_bytes(device: str) -> int:
    """Of the stage on a GPU; of the whole process so far on a CPU."""
    if device == "cuda":
        return torch.cuda.max_memory_reserved()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

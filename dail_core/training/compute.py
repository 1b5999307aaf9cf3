"""Computing one stage and publishing it. Every worker, local or on a cluster, comes through here."""

import contextlib
from collections.abc import Iterator

import torch

from dail_core import flops
from dail_core.code import check_unchanged
from dail_core.errors import DailError
from dail_core.optimisation.process_group import ProcessGroup
from dail_core.progress import Advance, say, unwatched
from dail_core.registry.loading import paths_of
from dail_core.registry.plugins import located
from dail_core.stages.provenance import stage_code
from dail_core.stages.stage import Stage
from dail_core.store.files import Files
from dail_core.store.outages import working_clock
from dail_core.store.stages import Manifest, find_stage, publish_stage
from dail_core.training.card_check import PLAIN, card_verdict
from dail_core.training.checkpoints import Checkpoints
from dail_core.training.consolidate import consolidate
from dail_core.training.features import trim_cache
from dail_core.training.fit import Fit
from dail_core.training.hardware import Hardware, hardware_for
from dail_core.training.networks import Networks
from dail_core.training.resuming import Trained, train
from dail_core.training.session_data import SessionData
from dail_core.training.setup import Arithmetic, open_stage


def compute_stage(stage: Stage, files: Files, threads: int | None = None, advance: Advance = unwatched) -> Manifest:
    """With several workers, each calls this for a fit stage, and all get the same manifest."""
    _check_worker(stage)
    workers = ProcessGroup(stage.settings.train.workers if stage.kind == "fit" else 1)
    checkpoints = Checkpoints(files, stage.key)
    with hardware_for(stage.device, threads) as hardware, _showing_own_lines(stage):
        try:
            manifest = _compute(stage, files, hardware, workers, checkpoints, advance)
        finally:
            trim_cache()
    if workers.rank == 0:
        manifest = publish_stage(files, manifest)
        checkpoints.discard()
    workers.wait()
    return manifest if workers.rank == 0 else find_stage(files, stage.key) or manifest


def _compute(
    stage: Stage, files: Files, hardware: Hardware, workers: ProcessGroup, checkpoints: Checkpoints, advance: Advance
) -> Manifest:
    data, networks = open_stage(stage, files)
    # Downloads, a frozen network's features and the check are paid once, by whichever run comes first.
    if stage.kind == "consolidate":
        _ = data.inputs, data.holdout
    elif stage.settings.traits["trains_network"]:
        _ = data.inputs
    arithmetic, notes = _checked_arithmetic(data, networks, workers)

    started, trained = working_clock(), Trained()
    with flops.apart() as tally:
        if stage.kind == "fit":
            fit = Fit(data, networks, arithmetic, workers)
            trained = train(fit, checkpoints, advance)
            state, rows = fit.finish(), {"epochs": trained.rows}
        else:
            state, rows = consolidate(data, networks, arithmetic)
    seconds = working_clock() - started
    return Manifest(
        key=stage.key,
        state=state,
        rows=rows,
        trained_images=trained.images,
        seconds=trained.earlier_seconds + seconds,
        peak_memory_mb=hardware.peak_bytes() / 2**20,
        hardware=hardware.name,
        threads=torch.get_num_threads(),
        flops=tally.flops,
        gpu_load=trained.busy_seconds and min(1.0, trained.busy_seconds / seconds),
        card_memory_mb=hardware.card_bytes and hardware.card_bytes / 2**20,
        precision=str(arithmetic.dtype).removeprefix("torch."),
        notes=notes,
    )


def _checked_arithmetic(data: SessionData, networks: Networks, workers: ProcessGroup) -> tuple[Arithmetic, list[str]]:
    stage = data.stage
    graphs = stage.device == "cuda" and getattr(stage.settings.train, "cuda_graphs", False)
    graphs = graphs and stage.settings.traits["replayable"] and workers.size == 1
    fast = Arithmetic(getattr(torch, stage.precision), graphs)
    notes: list[str] = []
    if data.architecture.top and len(data.architecture.top) == 1:  # there is no network to run
        return PLAIN, []
    if stage.device != "cuda" or (stage.kind == "fit" and not stage.settings.traits["trains_network"]):
        return fast, []
    while fast != PLAIN:
        verdict = card_verdict(data, networks, fast)
        workers.add_up([doubts := torch.tensor([int(not verdict.agrees)], device=data.device)])
        if not doubts:
            break
        if fast.graphs and not verdict.has_run:
            fast, note = fast._replace(graphs=False), f"Steps cannot be replayed as CUDA graphs ({verdict.detail})."
        else:
            way = " with ".join([stage.precision] + ["CUDA graphs"] * fast.graphs)
            detail = "another worker's card disagreed" if verdict.agrees else verdict.detail
            fast = PLAIN
            note = f"{way} did not agree with the plain way on this GPU ({detail}), so float32 without graphs was used."
        say(note)
        notes.append(note)
    return fast, notes


def _check_worker(stage: Stage) -> None:
    check_unchanged()
    if stage_code(stage.kind, stage.settings) != stage.code:
        raise DailError("This worker's training code is not the driver's. Install the same dail on every node.")
    if not torch.__version__.startswith(f"{stage.torch_minor}."):
        raise DailError(f"This worker has torch {torch.__version__}, the driver {stage.torch_minor}. Install the same.")


@contextlib.contextmanager
def _showing_own_lines(stage: Stage) -> Iterator[None]:
    """A worker's traceback does not reach the user, so the message itself names the line of their file."""
    try:
        yield
    except Exception as error:
        paths = [path for part in stage.settings.parts.values() for path in paths_of(part)]
        if not isinstance(error, DailError) and (line := located(error, paths)):
            raise DailError(line) from error
        raise

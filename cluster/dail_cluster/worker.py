"""What a Ray Train worker does: take a stage, compute it, take the next."""

import time
from typing import Any

import ray
import ray.train

from dail_cluster.copies import for_this_node
from dail_cluster.probes import open_probed
from dail_core.errors import DailError
from dail_core.runs.walk import describe

SECONDS_BETWEEN_REPORTS = 0.5


def serve(config: dict[str, Any]) -> None:
    broker, group, share = config["broker"], config["group"], config["share"]
    context = ray.train.get_context()
    rank, width = context.get_world_rank(), context.get_world_size()
    ray.get(broker.note_reservation.remote(group, ray.util.get_current_placement_group()))
    files = open_probed(config["store"], config["probe"])

    # Only workers load torch, not the broker and the controllers that also import this module.
    from dail_cluster.rendezvous import join_process_group
    from dail_core.training.compute import compute_stage

    progress = _Progress(broker if rank == 0 else None)
    _board = join_process_group(broker, group, rank, width, share.gpus) if width > 1 else None
    place = f"{ray.get_runtime_context().get_node_id()} {ray.get_gpu_ids()}"
    while stage := ray.get(broker.take.remote(group, rank, place)):
        try:
            manifest = compute_stage(for_this_node(stage, config["home"]), files, share.threads, progress.advance)
        except Exception as error:
            # After an error, other ranks may hang in a collective and a CUDA context may be unusable.
            is_foreseen = isinstance(error, DailError) and not isinstance(error.__cause__, RuntimeError)
            leaving = width > 1 or (share.gpus > 0 and not is_foreseen)
            cause = error if isinstance(error, DailError) else DailError(describe(error))
            ray.get(broker.finish.remote(group, stage.key, cause, leaving=leaving))
            if leaving:
                raise
        else:
            if rank == 0:
                progress.flush()
                ray.get(broker.finish.remote(group, stage.key, manifest))


class _Progress:
    def __init__(self, broker: Any) -> None:
        self._broker, self._images, self._sent = broker, 0, time.monotonic()

    def advance(self, images: int) -> None:
        self._images += images
        if time.monotonic() - self._sent > SECONDS_BETWEEN_REPORTS:
            self.flush()

    def flush(self) -> None:
        if self._broker is not None and self._images:
            self._broker.advance.remote(self._images)
        self._images, self._sent = 0, time.monotonic()

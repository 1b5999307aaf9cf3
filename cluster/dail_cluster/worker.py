"""What a Ray Train worker does: take a stage, compute it, take the next."""

import socket
import time
from datetime import timedelta
from typing import Any

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero

from dail_cluster.resources import Share
from dail_core.errors import DailError
from dail_core.runs.walk import describe
from dail_core.store.files import Files

SECONDS_BETWEEN_REPORTS = 0.5


def serve(config: dict[str, Any]) -> None:
    broker, lane, share = config["broker"], config["lane"], config["share"]
    context = ray.train.get_context()
    rank, width = context.get_world_rank(), context.get_world_size()
    ray.get(broker.note_reservation.remote(lane, ray.util.get_current_placement_group()))

    from dail_core.training.compute import compute_stage

    files, progress = Files(config["store"]), _Progress(broker if rank == 0 else None)
    if width > 1:
        _join_process_group(rank, width, share)
    while stage := ray.get(broker.take.remote(lane, rank)):
        try:
            manifest = compute_stage(stage, files, share.threads, progress.advance)
        except Exception as error:
            # After an error, other ranks may hang in a collective and a CUDA context may be unusable.
            leaving = width > 1 or (share.gpus > 0 and not isinstance(error, DailError))
            cause = error if isinstance(error, DailError) else DailError(describe(error))
            ray.get(broker.finish.remote(lane, stage.key, cause, leaving=leaving))
            if leaving:
                raise
        else:
            if rank == 0:
                progress.flush()
                ray.get(broker.finish.remote(lane, stage.key, manifest))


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


def _join_process_group(rank: int, width: int, share: Share) -> None:
    """The ranks meet on the node's Ray address alone. Left to itself, torch would listen on every interface."""
    import torch.distributed as dist

    listener = socket.create_server((ray.util.get_node_ip_address(), 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    timeout = timedelta(minutes=30)
    descriptor = listener.detach() if listener else None
    meeting = dist.TCPStore(host, port, width, rank == 0, timeout, master_listen_fd=descriptor)
    # NCCL cannot put two ranks on one GPU.
    backend = "cpu:gloo,cuda:nccl" if share.gpus == 1 else "gloo"
    dist.init_process_group(backend, store=meeting, rank=rank, world_size=width, timeout=timeout)

"""The broker as a Ray actor, and the Ray Train jobs that it starts."""

import asyncio
import contextlib
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.placement_group import PlacementGroup, remove_placement_group

from dail_cluster.broker import Broker
from dail_cluster.resources import Share
from dail_cluster.worker import serve

MOST_LANES = 4096


class _Trainer(DataParallelTrainer):
    """Not TorchTrainer, which listens on every interface even for one worker."""

    def _create_default_callbacks(self) -> list[Any]:
        # Ray's cleaner is a detached actor that needs the dashboard. Without one it would outlive the sweep for ever.
        return [it for it in super()._create_default_callbacks() if not isinstance(it, PlacementGroupCleanerCallback)]


class LaneBroker(Broker):
    """Owns the Train jobs, so that they end with it, and it with the driver."""

    def __init__(self, store: str, share: Share, capacity: int, scratch: str) -> None:
        super().__init__(self._train, capacity)
        self._store, self._share, self._scratch = store, share, scratch
        self._threads = ThreadPoolExecutor(MOST_LANES)
        self._reserved: dict[int, PlacementGroup] = {}

    async def note_reservation(self, number: int, group: PlacementGroup) -> None:
        self._reserved[number] = group

    async def close(self) -> None:
        await super().close()
        for number in list(self._reserved):
            self._release(number)

    async def _train(self, number: int, width: int) -> str | None:
        broker = ray.get_runtime_context().current_actor
        try:
            trainer = _Trainer(
                serve,
                train_loop_config={"broker": broker, "lane": number, "store": self._store, "share": self._share},
                scaling_config=ScalingConfig(
                    num_workers=width, use_gpu=bool(self._share.gpus), resources_per_worker=self._share.resources
                ),
                run_config=RunConfig(
                    name=f"dail-{secrets.token_hex(4)}",
                    storage_path=self._scratch,
                    # Trying again is the broker's job: it knows which stage was lost.
                    failure_config=FailureConfig(max_failures=0, max_preemption_failures=0),
                ),
            )
            await asyncio.get_running_loop().run_in_executor(self._threads, trainer.fit)
        except Exception as error:
            return _last_words(error)
        finally:
            self._release(number)
        return None

    def _release(self, number: int) -> None:
        with contextlib.suppress(KeyError):
            remove_placement_group(self._reserved.pop(number))


def _last_words(error: Exception) -> str:
    return " ".join(str(error).split())[-600:]

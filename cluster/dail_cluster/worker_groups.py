"""The broker as a Ray actor, and the Ray Train jobs that it starts."""

import asyncio
import secrets
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from ray.train import RunConfig, ScalingConfig
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.config import FailureConfig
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
        # Ray Data's manager would be one more process for each worker, with nothing to do.
        unwanted = PlacementGroupCleanerCallback, DatasetsCallback
        return [callback for callback in super()._create_default_callbacks() if not isinstance(callback, unwanted)]


class LaneBroker(Broker):
    """Owns the Train jobs, so that they end with it, and it with the driver."""

    def __init__(self, store: str, probe: str, share: Share, capacity: int, scratch: str) -> None:
        super().__init__(self._train, capacity)
        self._store, self._probe, self._share, self._scratch = store, probe, share, scratch
        self._threads = ThreadPoolExecutor(MOST_LANES)
        self._reserved: dict[int, PlacementGroup] = {}
        self._boards: dict[int, dict[str, bytes]] = defaultdict(dict)
        self._posted = asyncio.Condition()

    async def post(self, number: int, key: str, value: bytes) -> None:
        """This and the next three are the noticeboard on which a lane's workers meet."""
        self._boards[number][key] = value
        async with self._posted:
            self._posted.notify_all()

    async def await_post(self, number: int, key: str) -> bytes:
        async with self._posted:
            await self._posted.wait_for(lambda: key in self._boards[number])
        return self._boards[number][key]

    async def are_posted(self, number: int, keys: list[str]) -> bool:
        return all(key in self._boards[number] for key in keys)

    async def count(self, number: int, key: str, step: int) -> int:
        total = int(self._boards[number].get(key, 0)) + step
        await self.post(number, key, str(total).encode())
        return total

    async def note_reservation(self, number: int, group: PlacementGroup) -> None:
        self._reserved[number] = group

    async def close(self) -> None:
        await super().close()
        for number in list(self._reserved):
            self._release(number)

    async def _train(self, number: int, width: int) -> str | None:
        context = ray.get_runtime_context()
        config = {"broker": context.current_actor, "home": context.get_node_id(), "lane": number}
        try:
            trainer = _Trainer(
                serve,
                train_loop_config=config | {"store": self._store, "probe": self._probe, "share": self._share},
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
        self._boards.pop(number, None)
        if group := self._reserved.pop(number, None):
            remove_placement_group(group)


def _last_words(error: Exception) -> str:
    return " ".join(str(error).split())[-600:]

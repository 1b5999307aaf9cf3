"""The broker as a Ray actor, and the Ray Train jobs that it starts."""

import asyncio
import secrets
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.util.placement_group import PlacementGroup, remove_placement_group

from dail_cluster.broker import Broker, Room
from dail_cluster.ray_internals import LeanTrainer
from dail_cluster.resources import Share
from dail_cluster.sharing import GpuSharing
from dail_cluster.worker import serve
from dail_core.store.address import Address

MOST_GROUPS = 4096


class TrainBroker(Broker):
    """Owns the Train jobs, so that they end with it, and it with the driver."""

    def __init__(
        self, store: Address, probe: str, threads: int, room: Room, sharing: GpuSharing | None, scratch: str
    ) -> None:
        super().__init__(self._train, room, sharing)
        self._store, self._probe, self._threads, self._scratch = store, probe, threads, scratch
        self._executor = ThreadPoolExecutor(MOST_GROUPS)
        self._reserved: dict[int, PlacementGroup] = {}
        self._boards: dict[int, dict[str, bytes]] = defaultdict(dict)
        self._posted = asyncio.Condition()

    async def post(self, number: int, key: str, value: bytes) -> None:
        """This and the next three are the noticeboard on which a group's workers meet."""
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

    async def note_reservation(self, number: int, reservation: PlacementGroup) -> None:
        self._reserved[number] = reservation

    async def close(self) -> None:
        await super().close()
        for number in list(self._reserved):
            self._release(number)

    async def _train(self, number: int, width: int, gpus: float) -> str | None:
        context, share = ray.get_runtime_context(), Share(self._threads, gpus)
        config = {"broker": context.current_actor, "home": context.get_node_id(), "group": number}
        try:
            trainer = LeanTrainer(
                serve,
                train_loop_config=config | {"store": self._store, "probe": self._probe, "share": share},
                scaling_config=ScalingConfig(
                    num_workers=width, use_gpu=bool(gpus), resources_per_worker=share.resources
                ),
                run_config=RunConfig(
                    name=f"dail-{secrets.token_hex(4)}",
                    storage_path=self._scratch,
                    # Trying again is the broker's job: it knows which stage was lost.
                    failure_config=FailureConfig(max_failures=0, max_preemption_failures=0),  # type: ignore[call-arg]
                ),
            )
            await asyncio.get_running_loop().run_in_executor(self._executor, trainer.fit)
        except Exception as error:
            return _last_words(error)
        finally:
            self._release(number)
        return None

    def _release(self, number: int) -> None:
        self._boards.pop(number, None)
        if reservation := self._reserved.pop(number, None):
            remove_placement_group(reservation)


def _last_words(error: Exception) -> str:
    return " ".join(str(error).split())[-600:]

"""The broker's decisions, with coroutines in place of Ray Train workers."""

import asyncio
import itertools
from types import SimpleNamespace

from dail_cluster.broker import Broker, Room
from dail_cluster.sharing import GpuSharing, fraction
from dail_core.errors import DailError, Diverged, StoreFailed


def stage(key, workers=1, kind="fit"):
    return SimpleNamespace(key=key, kind=kind, settings=SimpleNamespace(train=SimpleNamespace(workers=workers)))


class Cluster:
    def __init__(self, capacity, compute=lambda stage: f"manifest of {stage.key}", starts=True):
        self.broker = Broker(self.run_group, Room(capacity, capacity), idle_seconds=0.05)
        self.compute, self.starts = compute, starts
        self.taken, self.workers, self.most_workers = [], 0, 0

    async def run_group(self, number, width, gpus):
        if not self.starts:
            return "no torch here"
        self.workers += width
        self.most_workers = max(self.most_workers, self.workers)
        try:
            await asyncio.gather(*(self.serve(number, rank) for rank in range(width)))
        except SystemError as death:
            return str(death)
        finally:
            self.workers -= width

    async def serve(self, number, rank):
        while taken := await self.broker.take(number, rank):
            self.taken.append((taken.key, rank))
            await asyncio.sleep(0.001)
            if rank == 0:
                await self.broker.finish(number, taken.key, self.compute(taken))

    def request(self, *stages):
        async def together():
            outcomes = await asyncio.gather(*map(self.broker.request, stages))
            while self.workers:
                await asyncio.sleep(0.01)
            return outcomes

        return asyncio.run(asyncio.wait_for(together(), 20))


def test_trials_that_need_one_stage_wait_on_one_computation_and_one_of_them_counts_it():
    cluster = Cluster(capacity=4)
    assert cluster.request(stage("a"), stage("a")) == [("manifest of a", True), ("manifest of a", False)]
    assert (cluster.taken, cluster.most_workers) == ([("a", 0)], 1)


def test_workers_start_as_far_as_there_is_room_and_leave_when_nothing_is_left():
    cluster = Cluster(capacity=3)
    cluster.request(*map(stage, "abcdefgh"))
    assert (sorted(key for key, _ in cluster.taken), cluster.most_workers) == (list("abcdefgh"), 3)


def test_workers_follow_a_cluster_that_grows():
    def grow(done):
        cluster.polls = asyncio.ensure_future(cluster.broker.poll(Room(4, 4)))
        return "manifest"

    cluster = Cluster(capacity=1, compute=grow)
    cluster.request(*map(stage, "abcdefgh"))
    assert cluster.most_workers == 4


def test_an_error_gets_three_attempts_but_a_diverged_loss_and_a_failed_store_one():
    errors = {"a": DailError("ECC"), "b": Diverged("nan"), "c": StoreFailed("full")}
    cluster = Cluster(capacity=1, compute=lambda it: errors[it.key])
    assert [outcome for outcome, _ in cluster.request(*map(stage, "abc"))] == list(errors.values())
    assert [key for key, _ in cluster.taken] == ["a", "a", "a", "b", "c"]


def test_a_broken_node_fails_no_stage_while_a_sound_one_is_busy():
    async def run_group(number, width, gpus):
        place = "broken" if number else "sound"
        while taken := await broker.take(number, 0, place):
            await asyncio.sleep(0 if number else 0.01)
            await broker.finish(number, taken.key, DailError("ECC error") if number else "manifest")

    async def together():
        return await asyncio.gather(*(broker.request(stage(key)) for key in "abcd"))

    broker = Broker(run_group, Room(2, 2), idle_seconds=0.05)
    assert asyncio.run(asyncio.wait_for(together(), 20)) == [("manifest", True)] * 4


def test_a_stage_that_kills_each_of_its_workers_fails_and_the_others_go_on():
    def compute(it):
        if it.key == "a":
            raise SystemError("out of memory")
        return "manifest"

    (lost, _), (done, _) = Cluster(capacity=1, compute=compute).request(stage("a"), stage("b"))
    assert ("out of memory" in str(lost), done) == (True, "manifest")


def test_the_driver_is_told_when_no_worker_can_start():
    broker = Cluster(capacity=2, starts=False).broker

    async def first_news():
        waiting = asyncio.ensure_future(broker.request(stage("a")))
        while not isinstance(news := await broker.poll(Room(2, 2)), DailError):
            await asyncio.sleep(0)
        waiting.cancel()
        return news

    assert str(asyncio.run(asyncio.wait_for(first_news(), 20))) == "Workers cannot start: no torch here"


def test_runs_of_different_widths_take_turns_and_only_fits_go_to_every_rank():
    cluster = Cluster(capacity=2)
    cluster.request(stage("a"), stage("b", workers=2), stage("c", workers=2, kind="consolidate"), stage("d"))
    assert sorted(cluster.taken) == [("a", 0), ("b", 0), ("b", 1), ("c", 0), ("d", 0)]
    assert cluster.most_workers == 2


def test_a_queued_stage_that_nobody_waits_for_is_dropped():
    cluster = Cluster(capacity=1)

    async def give_up_on_one():
        waits = [asyncio.ensure_future(cluster.broker.request(stage(key))) for key in "abc"]
        await asyncio.sleep(0)
        waits[1].cancel()
        await waits[2]

    asyncio.run(give_up_on_one())
    assert [key for key, _ in cluster.taken] == ["a", "c"]


def test_nodes_are_asked_for_as_far_as_stages_wait_and_the_driver_can_serve():
    broker = Cluster(capacity=0).broker

    async def unplaced():
        waits = [asyncio.ensure_future(broker.request(stage(key, 1 if key == "b" else 2))) for key in "aabc"]
        await asyncio.sleep(0)
        found = [(await broker.poll(Room(0, most))).unplaced for most in (100, 3, 0)]
        for wait in waits:
            wait.cancel()
        return found

    assert asyncio.run(unplaced()) == [[2, 1, 2], [2, 1], []]


def test_groups_that_were_all_starting_on_a_node_that_is_lost_do_not_end_the_sweep():
    cluster = Cluster(capacity=4)

    async def run_group(number, width, gpus):
        await asyncio.sleep(0.001)
        return "the node is gone" if number < 4 else await cluster.run_group(number, width, gpus)

    cluster.broker = Broker(run_group, Room(4, 4), idle_seconds=0.05)
    assert [outcome for outcome, _ in cluster.request(*map(stage, "abcd"))] == [f"manifest of {key}" for key in "abcd"]


def test_a_run_that_needs_a_whole_gpu_gets_one_however_many_small_ones_shared_it():
    small, shares = SimpleNamespace(peak_memory_mb=500, card_memory_mb=80_000, gpu_load=0.1), []

    async def run_group(number, width, gpus):
        while taken := await broker.take(number):
            shares.append(gpus)
            await asyncio.sleep(0.005)
            is_crowded = taken.key == "large" and gpus < 1
            await broker.finish(number, taken.key, DailError("CUDA out of memory") if is_crowded else small)

    async def drive():
        room, outcomes = Room(1, 1, gpus=1), []
        for key in "first", "second", "large":
            waiting = asyncio.ensure_future(broker.request(stage(key)))
            while not waiting.done():
                runs = (await broker.poll(room)).runs_per_gpu or 1
                await broker.poll(room := Room(runs, runs, fraction(runs)))
                await asyncio.sleep(0)
            outcomes.append(waiting.result()[0])
        return outcomes

    broker = Broker(run_group, Room(1, 1, gpus=1), GpuSharing())
    assert asyncio.run(asyncio.wait_for(drive(), 20)) == [small] * 3
    assert [share for share, _ in itertools.groupby(shares)] == [1, 0.125, 0.25, 0.5, 1]


def test_runs_of_two_widths_do_not_replace_each_others_group_at_every_stage():
    cluster, started = Cluster(capacity=2), []

    async def run_group(number, width, gpus):
        started.append(width)
        return await cluster.run_group(number, width, gpus)

    async def trial(width):
        for session in range(4):
            await broker.request(stage(f"{width} {session}", width))
            await asyncio.sleep(0.002)

    async def both():
        await asyncio.gather(trial(1), trial(2))

    broker = cluster.broker = Broker(run_group, Room(2, 2), idle_seconds=10)
    asyncio.run(asyncio.wait_for(both(), 20))
    assert started == [1, 2]

"""How the workers of one run find each other."""

import ipaddress
import os
from datetime import timedelta
from typing import Any

import psutil
import ray
from torch import distributed as dist
from torch._C._distributed_c10d import Store

TIMEOUT = timedelta(minutes=30)


class _Noticeboard(Store):
    """Goes through the broker, under Ray's token. torch's own store opens an unguarded port and asks DNS."""

    def __init__(self, broker: Any, group: int) -> None:
        super().__init__()
        self._broker, self._group = broker, group

    def set(self, key: str, value: str | bytes) -> None:
        ray.get(self._broker.post.remote(self._group, key, value.encode() if isinstance(value, str) else value))

    def get(self, key: str) -> bytes:
        value: bytes = ray.get(self._broker.await_post.remote(self._group, key), timeout=TIMEOUT.total_seconds())
        return value

    def add(self, key: str, value: int) -> int:
        total: int = ray.get(self._broker.count.remote(self._group, key, value))
        return total

    def check(self, keys: list[str]) -> bool:
        return bool(ray.get(self._broker.are_posted.remote(self._group, keys)))

    def wait(self, keys: list[str], timeout: timedelta = TIMEOUT) -> None:
        for key in keys:
            self.get(key)


def join_process_group(broker: Any, group: int, rank: int, width: int, gpus: float) -> Store:
    """Returns what the caller has to keep for as long as the group lives."""
    address = ray.util.get_node_ip_address()
    if interface := _interface_with(address):
        if ipaddress.ip_address(address).is_loopback:
            os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface, NCCL_RAS_ENABLE="0")
        # gloo would take the host name's address, which on Debian and Ubuntu is 127.0.1.1.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    # NCCL cannot put two ranks on one GPU.
    backend = "cpu:gloo,cuda:nccl" if gpus == 1 else "gloo"
    board = _Noticeboard(broker, group)
    dist.init_process_group(backend, store=board, rank=rank, world_size=width, timeout=TIMEOUT)
    return board


def _interface_with(address: str) -> str | None:
    return next((name for name, own in psutil.net_if_addrs().items() if address in (it.address for it in own)), None)

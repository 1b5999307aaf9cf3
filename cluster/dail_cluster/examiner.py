"""What `dail doctor` asks of one node. Libraries are imported late: the node may lack them."""

import contextlib
import importlib
import platform
import shutil
import socket
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import ray

from dail_cluster.findings import Card, Finding, TorchBuild, judge_disks, judge_gpu, judge_versions
from dail_core.errors import DailError
from dail_core.machine_cache import cache_folder

if TYPE_CHECKING:
    from dail_core.store.address import Address

LIBRARIES = ("ray", "torch", "torchvision", "numpy", "pyarrow", "pydantic", "safetensors", "scipy", "psutil", "timm")
SECONDS_TO_CONNECT = 5

Port = tuple[str, int]


def installed_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": platform.python_version()} | dict.fromkeys(LIBRARIES)
    for name in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


class Examiner:
    def versions(self, drivers: Mapping[str, str | None]) -> list[Finding]:
        return list(judge_versions(installed_versions(), drivers))

    def training_code(self) -> list[Finding]:
        importlib.import_module("dail_core.training.compute")
        return [Finding("training code", "ok", "loads")]

    def store(self, location: "Address", probe: str) -> list[Finding]:
        from dail_core.store.files import Files, unique_name

        try:
            files = Files(location, patient=False)
            if files.size(probe) is None:
                raise DailError(f"This node sees another store at {files}.")
            files.read(probe)
            files.write(own := f"{probe}.{unique_name()}", b"probe")
            files.delete(own)
        except DailError as error:
            remedy = "Use a folder that all nodes share, or give each node credentials to read, write and delete."
            return [Finding("store", "failed", str(error), remedy)]
        return [Finding("store", "ok", f"reads and writes {files}")]

    def disk(self, folders: list[str]) -> list[Finding]:
        paths = [cache_folder(), Path(ray.get_runtime_context().get_temp_dir()), *map(Path, folders)]
        present = [next(folder for folder in (path, *path.parents) if folder.exists()) for path in paths]
        return [judge_disks({str(folder): shutil.disk_usage(folder).free for folder in present})]

    def uncounted_gpus(self) -> list[Finding]:
        """For a node on which Ray counts none."""
        if not (cards := _cards()):
            return [Finding("GPU", "ok", "none")]
        remedy = "If it is meant for dail, look at CUDA_VISIBLE_DEVICES and at --num-gpus of `ray start`."
        return [Finding("GPU", "warning", f"Ray does not count the {cards[0].name} here.", remedy)]

    def gpu(self) -> list[Finding]:
        import torch

        try:
            torch.ones(2, device="cuda").sum().item()
            error = None
        except (RuntimeError, AssertionError) as failure:
            error = str(failure)
        return [judge_gpu(_cards(), TorchBuild(torch.version.cuda, torch.cuda.get_arch_list(), error))]

    def fast_path(self) -> list[Finding]:
        from dail_core.runs.card_trial import check_card

        remedy = "dail trains such models the plain way, which is slower. Another driver or torch may mend it."
        return [
            Finding("fast path", "ok", f"{check.model}: {check.detail}")
            if check.agrees
            else Finding("fast path", "warning", f"{check.model}: {check.detail}", remedy)
            for check in check_card()
        ]

    def listen(self, address: str) -> Port:
        """On any free port, as gloo and NCCL do. Nothing is read from it."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._server = socket.create_server((address, 0), family=family, backlog=socket.SOMAXCONN)
        return address, self._server.getsockname()[1]

    def network(self, others: Mapping[str, Port]) -> list[Finding]:
        with ThreadPoolExecutor(len(others)) as pool:
            reached = list(pool.map(_reaches, others.values()))
        if missed := [name for name, is_reached in zip(others, reached, strict=True) if not is_reached]:
            remedy = "Allow all TCP ports between the nodes, and give `ray start` a --node-ip-address that they reach."
            return [Finding("network", "failed", f"It cannot reach {', '.join(missed)}.", remedy)]
        return [Finding("network", "ok", f"reaches the {len(others)} other node(s)")]


def _reaches(port: Port) -> bool:
    try:
        socket.create_connection(port, SECONDS_TO_CONNECT).close()
    except OSError:
        return False
    return True


def _cards() -> list[Card]:
    words = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []
    return [Card(*line.rsplit(", ", 2)) for line in lines]

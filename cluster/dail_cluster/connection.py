"""Starting a private Ray on loopback, or joining a cluster. The process is left as it was found."""

import contextlib
import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import AuthenticationError

from dail_cluster.ray_internals import forget_token, plain_start
from dail_core.errors import BadInput

PACKAGES = ("dail_core", "tune_spaces", "dail_cluster")
"""Workers get a copy of these, so nodes need only dail's libraries."""

SECONDS_TO_CONNECT = 10

_SHARED = ("DAIL_CACHE", "DAIL_MIRROR", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")
"""What a cluster's workers take from the user's environment. Never credentials: all on the cluster could read them."""

_FOR_WORKERS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    # One more process for each worker, and to the broker a preempted worker is like any other that is lost.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}

_FOR_DRIVER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The store is what a sweep resumes from, and each of Tune's snapshots would list every trial so far.
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "64",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
}


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[bool]:
    """Joins the cluster at `address`. Without one, uses the Ray that the caller has started, or starts its own.

    Yields whether nodes may come and go, as they may in any Ray but dail's own.
    """
    if address and ("://" in address or "@" in address):
        raise BadInput("The address is a URI. Run dail on a node of the cluster, and give HOST:PORT or auto.")
    if address and ray.is_initialized():
        raise BadInput(f"address = {address!r}, but this process is already connected to Ray. Leave address out.")
    with contextlib.ExitStack() as stack:
        stack.enter_context(environment(_FOR_DRIVER))
        # Ray prints its warnings on standard output, which belongs to the result.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        is_private = not address and not ray.is_initialized()
        if not ray.is_initialized():
            stack.enter_context(plain_start())
            stack.enter_context(_joined(address) if address else _private())
        yield not is_private


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables for a while, and undoes what else is set in that time."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def own_hooks() -> Iterator[None]:
    """Puts back the signal handlers and the exception hook that Ray replaces."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGUSR1)}
    excepthook = sys.excepthook
    try:
        yield
    finally:
        sys.excepthook = excepthook
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)


@contextlib.contextmanager
def _private() -> Iterator[None]:
    loopback_only = {
        # Otherwise Ray finds its address by way of a public DNS server, and listens on every interface.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    # At Ray's usual 15, workers starve beside any other work on the machine.
    priority = {"RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0")}  # noqa: SIM112
    for_workers = {"HOME": str(Path.home())}
    # Not the usual temporary folder, which can be too long for a socket's path.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with (
        tempfile.TemporaryDirectory(prefix="dail-", dir=parent, ignore_cleanup_errors=True) as folder,
        environment(loopback_only | priority),
        _disconnecting(),
    ):
        # Even with usage reports off, Ray asks three clouds' metadata addresses unless its home has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        with environment({"HOME": folder, "RAY_TMPDIR": folder, "PYTHONUSERBASE": site.getuserbase()}):
            _init("local", for_workers, include_dashboard=False, object_store_memory=200 * 2**20)
        yield


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    with _disconnecting():
        try:
            if address != "auto":
                _knock(address)
            _init(address, {name: os.environ[name] for name in _SHARED if name in os.environ})
        except (OSError, RuntimeError, ValueError, AuthenticationError) as error:
            raise BadInput(f"The Ray cluster at {address!r} cannot be joined: {error}") from None
        yield


def _knock(address: str) -> None:
    """Ray itself tries for many minutes, in silence."""
    place = urlsplit(f"//{address}")
    if not place.hostname or not place.port:
        raise ValueError("give HOST:PORT, or auto.")
    socket.create_connection((place.hostname, place.port), SECONDS_TO_CONNECT).close()


def _init(address: str, for_workers: dict[str, str], **options: Any) -> None:
    folders = [str(Path(spec.origin).parent) for name in PACKAGES if (spec := find_spec(name)) and spec.origin]
    runtime_env = {"env_vars": _FOR_WORKERS | for_workers, "py_modules": folders}
    forget_token()
    try:
        with own_hooks():
            ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR, log_to_driver=False, **options)
    except SystemExit:  # Ray's own answer to SIGTERM, while it starts
        raise KeyboardInterrupt from None


@contextlib.contextmanager
def _disconnecting() -> Iterator[None]:
    try:
        yield
    finally:
        ray.shutdown()
        forget_token()

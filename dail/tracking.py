"""`dail.track`, and the tracking of work in progress."""

import contextlib
import os
import pickle
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from dail.commands.text import printable
from dail_core.errors import BadInput, DailError, without_credentials
from dail_core.progress import say
from dail_core.store.files import Location, ReadOnlyFiles
from dail_core.store.owners import find_owner
from dail_core.store.records import read_heads
from dail_core.user_paths import user_path

Track = str | Sequence[str]
"""`tensorboard`, `wandb` or `mlflow`, with an optional `:FOLDER`, `:PROJECT` or `:EXPERIMENT`. Or several such."""

_PLACE_VARIABLES = {"tensorboard": "", "wandb": "WANDB_PROJECT", "mlflow": "MLFLOW_EXPERIMENT_NAME"}
_UNLESS_SET = {
    # Asking for curves in one's own project is no consent to reports to the clients' makers.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    # Its default would wait four minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class Trackers:
    """Making one refuses a tracker that is unknown or not installed."""

    def __init__(self, track: Track | None) -> None:
        self.chosen = list(dict.fromkeys(map(_parsed, [track] if isinstance(track, str) else track or ())))
        self.failed: list[str] = []

    @contextlib.contextmanager
    def following(self, files: ReadOnlyFiles, ids: Sequence[str]) -> Iterator[None]:
        """Sends these runs and sweeps as the store gets them. A tracker that fails is reported, and stops nothing."""
        with contextlib.ExitStack() as stack:
            for follower in [stack.enter_context(self._follower(*it, files, ids)) for it in self.chosen]:
                # All hear of the end before any is waited for.
                stack.callback(_end, follower)
            yield

    @contextlib.contextmanager
    def _follower(
        self, kind: str, place: str, files: ReadOnlyFiles, ids: Sequence[str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        words = [sys.executable, "-P", "-m", "dail.trackers.follower"]
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            words, 0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=_UNLESS_SET | os.environ
        )

        def relay() -> None:
            with process.stdout or contextlib.nullcontext(()) as lines:
                for line in lines:
                    say(f"{kind}: {printable(without_credentials(line.decode(errors='replace').rstrip()))}")

        def watch() -> None:
            status = process.wait()
            relaying.join(1)
            if status:
                self.failed.append(kind)
                again = shlex.join(["dail", "track", ids[0], "--to", f"{kind}:{place}", "--store", str(files)])
                say(printable(f"{kind} lacks some curves. They are in the store, and this sends them: {again}"))

        relaying, watching = (threading.Thread(target=target, daemon=True) for target in (relay, watch))
        relaying.start()
        watching.start()
        try:
            assert process.stdin is not None
            with contextlib.suppress(BrokenPipeError):
                # Not as arguments, since the store's address may hold a secret.
                process.stdin.write(pickle.dumps((kind, place, files.location, list(ids))))
            yield process
        finally:
            try:
                watching.join(10)
                if watching.is_alive():
                    say(f"The results are in the store. Waiting for {kind}; Ctrl-C stops.")
                    watching.join()
            finally:
                process.kill()


def track(*runs_or_sweeps: str, to: Track, store: Location = "results") -> None:
    """Sends stored runs, and the runs of stored sweeps, to trackers. What a tracker has already is not doubled."""
    trackers, files = Trackers(to), ReadOnlyFiles(store)
    if not runs_or_sweeps or not trackers.chosen:
        raise BadInput("Name the runs or sweeps to send, and a tracker.")
    ids = [find_owner(files, given) for given in runs_or_sweeps]
    trials = (table for owner in ids for table in read_heads(files, "trials", owner).values())
    searches = {str(search) for table in trials for search in table["chosen_by"].to_pylist() if search}
    with trackers.following(files, [*ids, *searches]):
        pass
    if trackers.failed:
        raise DailError(f"Sending to {' and '.join(trackers.failed)} failed. Mend the cause above, and repeat this.")


def _end(follower: subprocess.Popen[bytes]) -> None:
    assert follower.stdin is not None
    follower.stdin.close()


def _parsed(text: object) -> tuple[str, str]:
    kind, _, place = str(text).partition(":")
    if kind not in _PLACE_VARIABLES:
        raise BadInput(f"track = {text!r}: give tensorboard[:FOLDER], wandb[:PROJECT] or mlflow[:EXPERIMENT].")
    if "://" in str(text):
        raise BadInput(f"track = {text!r} takes no URI. Servers are named by MLFLOW_TRACKING_URI and WANDB_BASE_URL.")
    # A tracker's own folder of logs has its name, and is found as a package without a file.
    if not ((spec := find_spec(kind)) and spec.origin):
        raise BadInput(f"track = {text!r} needs that library's client: pip install 'dail[{kind}]'.")
    if kind == "tensorboard":
        return kind, str(user_path(place or "tensorboard").absolute())
    return kind, place or os.environ.get(_PLACE_VARIABLES[kind]) or "dail"

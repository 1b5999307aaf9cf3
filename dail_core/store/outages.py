"""Waiting for a store that fails for a while. Its client retries for seconds, in silence and deaf to Ctrl-C."""

import errno
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import tenacity

from dail_core.progress import say

LONGEST_PAUSE_SECONDS = 15.0
SECONDS_BETWEEN_NOTICES = 60.0

# What a network file system gives while its server is away.
_PASSING = {errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN, errno.EAGAIN}
# Arrow gives an object store's errors only as text.
_LASTING = re.compile(
    r"ACCESS_DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH_BUCKET|PERMISSION_DENIED|UNAUTHENTICATED|INVALID_ARGUMENT"
    r"|HTTP status (30\d|40[0-7])|[Bb]ucket .* not found"
)

Answer = TypeVar("Answer")


class Patience:
    """Shared by the threads that use one store, so that they announce an outage once and give up together."""

    def __init__(self, store: str, seconds: float, *, is_remote: bool) -> None:
        self.store, self.seconds, self.is_remote = store, seconds, is_remote
        self._failing_since: float | None = None
        self._last_notice: float | None = None

    def call(self, request: Callable[[], Answer]) -> Answer:
        """Repeats a request until the store answers it, or has been failing for `seconds`."""
        began = time.monotonic()
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            stop=lambda state: self._is_spent(began),
            wait=tenacity.wait_random_exponential(0.1, LONGEST_PAUSE_SECONDS),
            before_sleep=self._report,
            sleep=self._pause,
            reraise=True,
        )
        try:
            answer = attempts(self._in_background, request) if self.is_remote else attempts(request)
        except KeyboardInterrupt:
            self.give_up()
            raise
        if self._failing_since is not None and attempts.statistics["attempt_number"] > 1:
            self._failing_since = None
            if self._last_notice is not None:
                self._last_notice = None
                say(f"The store at {self.store} answers again.")
        return answer

    def give_up(self) -> None:
        """From now on, each request is made once."""
        self.seconds = 0

    def _may_pass(self, error: BaseException) -> bool:
        if not isinstance(error, OSError) or isinstance(error, FileNotFoundError | PermissionError):
            return False
        return not _LASTING.search(str(error)) if self.is_remote else error.errno in _PASSING

    def _is_spent(self, began: float) -> bool:
        if time.monotonic() - began < self.seconds:
            return False
        self.give_up()
        return True

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self.seconds and time.monotonic() < end:
            time.sleep(min(seconds, 0.1))

    def _report(self, state: tenacity.RetryCallState) -> None:
        self._failing_since = self._failing_since or time.monotonic()
        if state.outcome and (state.attempt_number > 1 or self.is_remote):
            self._notice(str(state.outcome.exception()))

    def _notice(self, cause: str) -> None:
        if self._last_notice is None or time.monotonic() - self._last_notice >= SECONDS_BETWEEN_NOTICES:
            self._last_notice = time.monotonic()
            limit = f"{self.seconds / 60:.0f} minutes" if self.seconds > 90 else f"{self.seconds:.0f} s"
            say(f"Waiting up to {limit} for the store at {self.store}; Ctrl-C stops. {cause}")

    def _in_background(self, request: Callable[[], Answer]) -> Answer:
        """Python sees no signal while a client waits, and would wait for a pool's thread before it exits."""
        answer: Future[Answer] = Future()

        def ask() -> None:
            try:
                answer.set_result(request())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        began = time.monotonic()
        while not wait([answer], timeout=1).done:
            waited = time.monotonic() - began
            if not self.seconds and waited > 5:
                raise TimeoutError("it does not answer")
            if waited > SECONDS_BETWEEN_NOTICES:
                self._notice(f"A request has been under way for {waited:.0f} s.")
        return answer.result()

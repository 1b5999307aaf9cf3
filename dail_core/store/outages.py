"""Waiting for a store that fails for a while. Its client retries for seconds, in silence and deaf to Ctrl-C."""

import errno
import math
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar
from functools import partial

import tenacity

from dail_core.progress import say

LONGEST_PAUSE_SECONDS = 15.0
SECONDS_BETWEEN_NOTICES = 60.0
_SECONDS_TO_WIND_UP = 60.0
_SECONDS_OF_ONE_REQUEST = 3600.0

# What a network file system gives while its server is away.
_PASSING = {errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN, errno.EAGAIN}
# Arrow gives an object store's errors only as text.
_LASTING = re.compile(
    r"ACCESS_DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH_BUCKET|PERMISSION_DENIED|UNAUTHENTICATED|INVALID_ARGUMENT"
    r"|HTTP status (30\d|40[0-7])|[Bb]ucket .* not found"
)

_WAITED = ContextVar("waited", default=0.0)


def working_clock() -> float:
    """Seconds as on `time.perf_counter`, standing still while this thread waits out an outage."""
    return time.perf_counter() - _WAITED.get()


class Patience:
    """Shared by the threads that use one store, so that they announce an outage once and give up together."""

    def __init__(self, store: str, seconds: float, *, is_remote: bool) -> None:
        self.store, self.seconds, self.is_remote = store, seconds, is_remote
        self._given_up_until = 0.0
        self._last_notice: float | None = None

    def call[Answer](self, request: Callable[[], Answer]) -> Answer:
        """Repeats a request until the store answers it, or has failed it for `seconds`."""
        began = time.monotonic()
        attempt = partial(self._in_background, request) if self.is_remote else request
        try:
            try:
                return attempt()
            except OSError as error:
                if not self._may_pass(error) or self._has_given_up:
                    raise
                if self.is_remote:  # its client has already tried for some seconds
                    self._notice(str(error))
            return self._repeat(attempt, began)
        except KeyboardInterrupt:
            self.give_up()
            raise

    def give_up(self, seconds: float = math.inf) -> None:
        """For that long, each request is made once."""
        self._given_up_until = max(self._given_up_until, time.monotonic() + seconds)

    @property
    def _has_given_up(self) -> bool:
        return time.monotonic() < self._given_up_until

    def _repeat[Answer](self, attempt: Callable[[], Answer], began: float) -> Answer:
        def is_spent(state: tenacity.RetryCallState) -> bool:
            if time.monotonic() - began >= self.seconds:
                self.give_up(_SECONDS_TO_WIND_UP)
            return self._has_given_up

        answer = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            stop=is_spent,
            wait=tenacity.wait_random_exponential(0.2, LONGEST_PAUSE_SECONDS),
            before_sleep=lambda state: self._notice(str(state.outcome and state.outcome.exception())),
            sleep=self._pause,
            reraise=True,
        )(attempt)
        _WAITED.set(_WAITED.get() + time.monotonic() - began)
        if self._last_notice is not None:
            self._last_notice = None
            say(f"The store at {self.store} answers again.")
        return answer

    def _may_pass(self, error: BaseException) -> bool:
        if not isinstance(error, OSError) or isinstance(error, FileNotFoundError | PermissionError):
            return False
        return not _LASTING.search(str(error)) if self.is_remote else error.errno in _PASSING

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self._has_given_up and time.monotonic() < end:
            time.sleep(min(seconds, 0.1))

    def _notice(self, cause: str) -> None:
        if self._last_notice is None or time.monotonic() - self._last_notice >= SECONDS_BETWEEN_NOTICES:
            self._last_notice = time.monotonic()
            limit = f"{self.seconds / 60:.0f} minutes" if self.seconds > 90 else f"{self.seconds:.0f} s"
            say(f"Waiting up to {limit} for the store at {self.store}; Ctrl-C stops. {cause}")

    def _in_background[Answer](self, request: Callable[[], Answer]) -> Answer:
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
            if waited > (5 if self._has_given_up else _SECONDS_OF_ONE_REQUEST):
                raise TimeoutError("it does not answer")
            if waited > SECONDS_BETWEEN_NOTICES:
                self._notice(f"A request has been under way for {waited:.0f} s.")
        return answer.result()

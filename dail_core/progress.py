"""How long work tells whoever is watching, on standard error: a live bar in a terminal, occasional lines in a log."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

SECONDS_BEFORE_A_BAR = 2.0
SECONDS_BETWEEN_LOG_LINES = 15.0

Advance = Callable[[int], None]
"""Called with the number of images trained since the last call."""


def unwatched(images: int) -> None:
    """The `Advance` of work that nobody watches."""


def say(line: str) -> None:
    """Prints a line above any bar."""
    _console().print(line)


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Watch:
    """Follows work of `total` images, bytes or the like, which is None if unknown. Short work shows nothing."""

    def __init__(self, total: int | None, label: str = "", *, quiet: bool = False) -> None:
        self.total, self.label, self.quiet = total or 0, label, quiet
        self._done = self._counted = self._first = 0
        self._opened = self._started = self._last_line = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def say(self, line: str) -> None:
        if not self.quiet:
            say(line)

    def advance(self, amount: int) -> None:
        """Counts work that was just done."""
        if not self._counted:
            # The first batch of work also paid for imports and start-up, which says nothing about the rest.
            self._started, self._first = time.monotonic(), amount
        self._counted += amount
        self.reach(self._done + amount)

    def reach(self, done: int) -> None:
        """Moves on to a total, which includes work that was found in the store or pruned away."""
        self._done = min(max(done, self._done), self.total or done)
        now = time.monotonic()
        if self.quiet or not (self.total or self._done) or now - self._opened < SECONDS_BEFORE_A_BAR:
            return
        if _console().is_terminal or _console().is_jupyter:
            self._bar = self._bar or _live_bar()
            [task] = self._bar.task_ids
            self._bar.update(
                task, description=self.label, completed=self._done, total=self.total or None, left=self._left
            )
        elif now - self._last_line > SECONDS_BETWEEN_LOG_LINES:
            self._last_line = now
            say(f"{self.label}: {f'{self._done / self.total:.0%}, ' if self.total else ''}{self._left}")

    @property
    def _left(self) -> str:
        if not self.total:
            return f"{self._done:,} so far"
        if self._done == self.total:
            return "done"
        if self._counted == self._first:
            return "starting"
        pace = (time.monotonic() - self._started) / (self._counted - self._first)
        return f"{timedelta(seconds=round(pace * (self.total - self._done)))} left"


def _live_bar() -> "Progress":
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label, left = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[left]}")
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), left
    bar = Progress(*columns, console=_console(), transient=True, redirect_stdout=False)
    bar.add_task("", total=None, left="")
    bar.start()
    return bar

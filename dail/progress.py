"""Progress and time left, on standard error: a live bar in a terminal, occasional lines in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LOG_LINES = 15


class Watch:
    """Follows work that is measured in training images."""

    def __init__(self, total: int, label: str = "", *, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.total, self.label = total, label
        self._done = self._trained = 0
        self._started = self._last_line = time.monotonic()
        self._is_live = not quiet and (self.console.is_terminal or self.console.is_jupyter)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self.console,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(label, total=total, left="")

    def __enter__(self) -> Self:
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_live:
            self._bar.stop()

    def advance(self, images: int) -> None:
        """Counts images that were just trained."""
        if not self._trained:
            # The first batch of work also paid for imports and start-up, which says nothing about the rest.
            self._started, self._first = time.monotonic(), images
        self._trained += images
        self.reach(self._done + images)

    def reach(self, done: int) -> None:
        """Moves on to a total, which includes work that was found in the store or pruned away."""
        self._done = min(max(done, self._done), self.total)
        now, left = time.monotonic(), self._time_left()
        self._bar.update(self._task, description=self.label, completed=self._done, total=self.total, left=left)
        if not self._is_live and now - self._last_line > SECONDS_BETWEEN_LOG_LINES:
            self._last_line = now
            self.console.print(f"{self.label}: {self._done / max(self.total, 1):.0%}, {left}")

    def _time_left(self) -> str:
        if not self._trained or self._trained == self._first:
            return "starting"
        pace = (time.monotonic() - self._started) / (self._trained - self._first)
        return f"{timedelta(seconds=round(pace * (self.total - self._done)))} left"

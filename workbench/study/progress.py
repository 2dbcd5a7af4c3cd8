"""Notices and the progress bar, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich import progress

from workbench.system.console import PlainTextConsole

FIRST_LINE, LONGEST_GAP = 5.0, 300.0
"""Where there is no terminal to draw a bar in, lines come after ever longer gaps, in seconds."""


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._console = PlainTextConsole(sys.stderr)
        self._bar: progress.Progress | None = None

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def say_if_shown(self, text: str) -> None:
        """For notices that ``progress=False`` hides."""
        if self._shown:
            self.say(text)

    @contextmanager
    def bar(self, total: int) -> Iterator[None]:
        self._total, self._start = total, monotonic()
        self._next_line = FIRST_LINE
        if not (self._shown and self._console.is_interactive):
            yield
            return
        columns = (progress.BarColumn(), progress.TextColumn("{task.description}"))
        with progress.Progress(
            *columns, console=self._console, transient=True, refresh_per_second=4, redirect_stdout=False
        ) as self._bar:
            self._task = self._bar.add_task(self._text(total, None), total=total)
            try:
                yield
            finally:
                self._bar = None

    def update(self, left: int, seconds_left: float | None) -> None:
        if self._bar:
            self._bar.update(
                self._task, completed=self._total - left, description=self._text(left, seconds_left)
            )
        elif (elapsed := monotonic() - self._start) > self._next_line:
            self._next_line = elapsed + min(elapsed, LONGEST_GAP)
            self.say_if_shown(self._text(left, seconds_left))

    def _text(self, left: int, seconds_left: float | None) -> str:
        remaining = "" if seconds_left is None else f", {timedelta(seconds=round(seconds_left))} remaining"
        elapsed = timedelta(seconds=round(monotonic() - self._start))
        return f"{self._total - left:,} of {self._total:,} fits in {elapsed}{remaining}"

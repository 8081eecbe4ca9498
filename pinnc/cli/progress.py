"""Shows a solve as it goes: one live line on a terminal, and plain lines in a log."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pinnc.cli.terminal import say
from pinnc.diagnostics import printable
from pinnc.verdict import Progress

LOG_SECONDS = 5.0  # a log gets a line this often, and whenever the stage or the estimate changes
CHANGE_SECONDS = 0.5  # but not more often than this, as the stage may hold the time reached


class Display(logging.Handler):
    """Prints the package's log, and describes the latest report. The time left counts down between reports."""

    def __init__(self, budget: float) -> None:
        super().__init__()
        self._budget = budget
        self._latest: Progress | None = None
        self._received = time.monotonic()
        self._logged = Progress(0, -math.inf, "", {})

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())

    def update(self, progress: Progress) -> None:
        self._latest, self._received = progress, time.monotonic()

    def log(self, progress: Progress) -> None:
        self.update(progress)
        changed = (self._logged.stage, _estimate(self._logged)) != (progress.stage, _estimate(progress))
        if progress.seconds >= self._logged.seconds + (CHANGE_SECONDS if changed else LOG_SECONDS):
            self._logged = progress
            say(str(self))

    def __str__(self) -> str:
        if not (latest := self._latest):
            return "compiling"
        seconds = latest.seconds + time.monotonic() - self._received
        parts = [f"{seconds:5.1f} s", latest.stage, f"step {latest.step}"]
        parts += [f"loss {sum(latest.losses.values()):.1e}"] if latest.losses else []
        parts += _estimate(latest)
        return printable("  ".join([*parts, f"{max(self._budget - seconds, 0):.0f} s left"]))

    def __rich__(self) -> Text:
        return Text(str(self), no_wrap=True, overflow="ellipsis")  # `Text` is never read as markup


def _estimate(progress: Progress) -> list[str]:
    known = progress.estimate is not None and math.isfinite(progress.estimate)
    return [f"estimate {progress.estimate:.1e}"] if known else []


@contextlib.contextmanager
def shown(budget: float) -> Iterator[Callable[[Progress], None]]:
    """A listener for the trainer's reports, for a solve that may take `budget` seconds."""
    display, log, console = Display(budget), logging.getLogger("pinnc"), Console(stderr=True)
    with contextlib.ExitStack() as stack:
        log.setLevel(logging.INFO)
        log.addHandler(display)
        stack.callback(log.removeHandler, display)
        if sys.stderr.isatty() and not console.is_dumb_terminal:
            stack.enter_context(Live(display, console=console, transient=True, refresh_per_second=2))
            yield display.update
        else:
            yield display.log

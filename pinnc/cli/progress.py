"""Shows a solve as it goes: one live line on a terminal, and plain lines in a log."""

import contextlib
import logging
import math
import sys
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

import pinnc
from pinnc.cli.terminal import say
from pinnc.diagnostics import printable
from pinnc.verdict import Progress

LOG_SECONDS = 5.0  # a log gets a line this often, and whenever the stage or the estimate changes
FIRST_SECONDS = 1.5  # the first comes by then, with no report
CHANGE_SECONDS = 0.5  # but not more often than this, as the stage may hold the time reached


class Display(logging.Handler):
    """Prints the package's log, and describes the latest report. Between reports it says what takes the time."""

    def __init__(self, keeper: pinnc.Timekeeper, live: bool) -> None:
        super().__init__()
        self._keeper, self._live = keeper, live
        self.quiet = False  # of several processes, only the first speaks
        self._latest: Progress | None = None
        self._logged = Progress(0, -math.inf, "", {})
        self._due = time.monotonic() + FIRST_SECONDS

    def emit(self, record: logging.LogRecord) -> None:
        if not self.quiet or record.levelno >= logging.WARNING:
            say(record.getMessage())

    def update(self, progress: Progress) -> None:
        self._latest = progress
        changed = (self._logged.stage, _estimate(self._logged)) != (progress.stage, _estimate(progress))
        if not self._live and progress.seconds >= self._logged.seconds + (CHANGE_SECONDS if changed else LOG_SECONDS):
            self._logged = progress
            self._log()

    def break_silences(self, ended: threading.Event) -> None:
        while not ended.wait(self._due - time.monotonic()):
            if time.monotonic() >= self._due:
                self._log()

    def _log(self) -> None:
        self._due = time.monotonic() + LOG_SECONDS
        if line := str(self):
            say(line)

    def __str__(self) -> str:
        latest, seconds, limit = self._latest, self._keeper.seconds, self._keeper.limit
        parts = [f"{seconds:5.1f} s"]
        if latest:
            parts += [latest.stage, f"step {latest.step}"]
            parts += [f"loss {sum(latest.losses.values()):.1e}"] if latest.losses else []
            parts += _estimate(latest)
        if not latest or seconds > latest.seconds + LOG_SECONDS - CHANGE_SECONDS:
            parts.append(self._keeper.activity)
        parts += [f"{max(limit - seconds, 0):.0f} s left"] if math.isfinite(limit) else []
        return "" if self.quiet else printable("  ".join(parts))

    def __rich__(self) -> Text:
        return Text(str(self), no_wrap=True, overflow="ellipsis")  # `Text` is never read as markup


def _estimate(progress: Progress) -> list[str]:
    known = progress.estimate is not None and math.isfinite(progress.estimate)
    return [f"estimate {progress.estimate:.1e}"] if known else []


@contextlib.contextmanager
def shown(keeper: pinnc.Timekeeper) -> Iterator[Display]:
    """The display of the solve that `keeper` times. Its `update` listens to the trainer's reports."""
    log, console = logging.getLogger("pinnc"), Console(stderr=True)
    display = Display(keeper, live := sys.stderr.isatty() and not console.is_dumb_terminal)
    with contextlib.ExitStack() as stack:
        log.setLevel(logging.INFO)
        log.addHandler(display)
        stack.callback(log.removeHandler, display)
        if live:
            stack.enter_context(Live(display, console=console, transient=True, refresh_per_second=2))
        else:
            (ticker := threading.Thread(target=display.break_silences, args=[ended := threading.Event()])).start()
            stack.callback(ticker.join)
            stack.callback(ended.set)
        yield display

"""Ctrl-C and SIGTERM during a solve."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinnc.results.solution import Solution

ECHO_SECONDS = 1.0  # a signal sent to a process and to its group arrives twice


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a solve. `solution` is the best so far, and the run folder, if any, has it too."""

    def __init__(self, solution: Solution) -> None:
        super().__init__("the solve was interrupted; this exception's `solution` is the best so far")
        self.solution = solution


@contextlib.contextmanager
def interruptions() -> Iterator[Callable[[], bool]]:
    """Turns Ctrl-C and SIGTERM into a flag, so that training can stop between steps. A second one stops it at once."""
    times: list[float] = []

    def note(*_: object) -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > ECHO_SECONDS:
            raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other thread gets signals
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield lambda: bool(times)

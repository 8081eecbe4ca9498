"""Keeps the time limit and answers Ctrl-C, wherever the time goes.

The trainer stops by itself between its steps. But one step, of SymPy, the geometry, XLA or LAPACK, may take any time.
So the work runs in a thread of its own, and the caller's thread waits for it only as long as it may.
"""

import contextlib
import math
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import ClassVar, TypeVar

from pinnc.diagnostics import Diagnostic, PinncError
from pinnc.runtime.activities import OTHERWISE, activity_of
from pinnc.runtime.worker import Worker

Result = TypeVar("Result")

# The limit is kept to 10% and 2 s. The rest of each is for saving and leaving, and imports come out of the seconds.
GRACE_SHARE, GRACE_SECONDS = 0.09, 1.3
SIGNAL_SECONDS = 0.9  # in which work may end by itself after Ctrl-C
ECHO_SECONDS = 1.0  # a signal sent to a process and to its group arrives twice


class TimedOut(PinncError):
    """Work was abandoned, since its time had run out. The message says where the time went."""


class Timekeeper:
    """Counts the seconds of all that it runs, on top of those already `spent`, against the `limit` of one solve."""

    # Such work may still be inside native code, and Python waits for that before it exits.
    has_abandoned: ClassVar[bool] = False  # whether any has, in this process

    def __init__(self, limit: float | None = None, spent: float = 0.0) -> None:
        self.limit = math.inf if limit is None else limit
        self._spent, self._born = spent, perf_counter()
        self._running: tuple[Worker, float] | None = None  # and since when
        self._signals: list[float] = []
        self._shares = defaultdict[str, float](float, {"reading the problem": spent})
        self._before, self._doing = spent, OTHERWISE

    @property
    def seconds(self) -> float:
        running = self._running
        return self._spent + (perf_counter() - running[1] if running else 0.0)

    @property
    def activity(self) -> str:
        """What the work is doing just now. Any thread may ask."""
        running = self._running
        return activity_of(running[0]) if running else OTHERWISE

    @property
    def signalled(self) -> bool:
        return bool(self._signals)

    @property
    def is_over(self) -> bool:
        return self.signalled or self.seconds > self.limit

    def run(self, work: Callable[[], Result]) -> Result:
        """The result of the work, or `TimedOut` if that is overdue."""
        if self._is_overdue():
            raise self.timed_out()
        worker = Worker(work)
        self._running = worker, (then := perf_counter())
        worker.start()
        try:
            while not worker.future.done():
                self._doing, now = activity_of(worker), perf_counter()
                self._shares[self._doing], then = self._shares[self._doing] + now - then, now
                if self._is_overdue():
                    raise self.timed_out()
                worker.serve()
            worker.join()
            return worker.future.result()
        finally:
            self._spent, self._running = self.seconds, None
            if not worker.future.done():
                Timekeeper.has_abandoned = True
                worker.abandon()

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM only set `signalled`, so that work can stop between steps. A second stops it at once."""

        def note(*_: object) -> None:
            self._signals.append(perf_counter())
            if self._signals[-1] - self._signals[0] > ECHO_SECONDS:
                raise KeyboardInterrupt

        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # no other thread gets signals
                for number in (signal.SIGINT, signal.SIGTERM):
                    stack.callback(signal.signal, number, signal.signal(number, note))
            yield

    def _is_overdue(self) -> bool:
        if self._signals and perf_counter() > self._signals[0] + SIGNAL_SECONDS:
            return True
        allowed, waited = (1 + GRACE_SHARE) * self.limit, perf_counter() - self._born
        return self.seconds > allowed and waited > max(allowed - self._before, 0.0) + GRACE_SECONDS

    def timed_out(self) -> TimedOut:
        """Says what was last being done, and what took the most time."""
        doing, most = self._doing, max(self._shares, key=self._shares.__getitem__)
        ending = "the solve was interrupted" if self._signals else "the time ran out"
        where = f"{self._shares[most]:.1f} of its {self.seconds:.1f} s went into {'that' if most == doing else most}"
        return TimedOut(Diagnostic(f"{ending} while {doing}; {where}", hint="give it more `--time`", place="--time"))

"""A thread for work that may have to be abandoned. It cannot be stopped in native code, but it can be left there."""

import contextvars
import ctypes
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, ParamSpec, TypeVar

from pinnc.runtime.activities import IMPORTING, activity_of

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

TICK = 0.05  # seconds for which either thread waits at a time
AGAIN = 1.0  # after which it is told again, as a callback of the garbage collector swallows any exception


class Worker(threading.Thread, Generic[Result]):
    """It is no daemon: Python would tear down the libraries under one that is still compiling."""

    def __init__(self, work: Callable[[], Result]) -> None:
        super().__init__(name="pinnc", daemon=False)
        self._context, self._work = contextvars.copy_context(), work
        self.calls = queue.SimpleQueue[Callable[[], object]]()  # for the thread that waits
        self.future = Future[Result]()

    def run(self) -> None:
        try:
            self.future.set_result(self._context.run(self._work))
        except BaseException as fault:
            if not self.future.done():
                self.future.set_exception(fault)
        self.calls.put(lambda: None)

    def serve(self) -> None:
        """Waits a moment, and makes any call that is `relayed` meanwhile."""
        try:
            call = self.calls.get(timeout=TICK)
        except queue.Empty:
            return
        call()

    def abandon(self) -> None:
        """It unwinds at its next line of Python, as the main thread does at Ctrl-C."""
        threading.Thread(target=self._unwind, daemon=False).start()
        self.join(2 * TICK)

    def _unwind(self) -> None:
        while self.is_alive() and self.ident:
            if is_free := activity_of(self) != IMPORTING:  # a package that is half imported would stay broken
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit))
            self.join(AGAIN if is_free else TICK)


def relayed(function: Callable[Arguments, object]) -> Callable[Arguments, None]:
    """For a worker to call. The thread that waits for it does the job, so one that is abandoned has no effect."""

    def relay(*arguments: Any, **options: Any) -> None:
        worker, done = threading.current_thread(), threading.Event()
        assert isinstance(worker, Worker)

        def call() -> None:
            function(*arguments, **options)
            done.set()

        worker.calls.put(call)
        while not done.wait(TICK):
            pass

    return relay

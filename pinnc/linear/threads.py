"""Threads that sleep while they wait. BLAS's own spin, so they stall when another program wants their cores."""

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import scipy.linalg  # noqa: F401  # its BLAS must be loaded before it is looked for
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
Wait: TypeAlias = Callable[[int], object]

WORTH_A_THREAD = 3e7  # operations in all
LEAST_TASK = 2e6  # operations, below which tasks would only wait for Python's lock


@dataclass
class _Loan:
    """BLAS's threads are the whole process's, so the first solve takes them, and the last gives them back."""

    solves: int = 0
    threads: int = 1
    limit: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    lock: threading.Lock = field(default_factory=threading.Lock)


_loan = _Loan()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def own_threads() -> Iterator[None]:
    """Within it, BLAS has one thread, and tasks get as many as BLAS had."""
    with _loan.lock:
        if not _loan.solves:
            _loan.threads = min((library["num_threads"] for library in _blas().info()), default=1)
            _loan.limit.enter_context(_blas().limit(limits=1))
        _loan.solves += 1
    try:
        yield
    finally:
        with _loan.lock:
            _loan.solves -= 1
            if not _loan.solves:
                _loan.threads = 1
                _loan.limit.close()


def in_pipeline(task: Callable[[int, Wait], Result], items: Sequence[int], work: float) -> list[Result]:
    """`task(item, wait)` for each, begun in their order. `wait(earlier item)` returns when that one's task has."""
    threads = min(_loan.threads, len(items), int(work / WORTH_A_THREAD))
    if threads < 2 or work < LEAST_TASK * len(items):
        return [task(item, lambda earlier: None) for item in items]
    pool, futures = ThreadPoolExecutor(threads), dict[int, Future[Result]]()
    try:
        for item in items:  # the context has NumPy's handling of what is not finite
            futures[item] = pool.submit(contextvars.copy_context().run, task, item, lambda one: futures[one].result())
        return [future.result() for future in futures.values()]
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(task: Callable[[int], Result], items: Sequence[int], work: float) -> list[Result]:
    return in_pipeline(lambda item, _: task(item), items, work)

"""BLAS on one thread for small blocks, where waking the others costs far more than they give."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar

from threadpoolctl import ThreadpoolController

LARGE = 5e8  # operations

_available: ContextVar[int | None] = ContextVar("available", default=None)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def small_blocks() -> Iterator[None]:
    token = _available.set(min((library["num_threads"] for library in _blas().info()), default=1))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _available.reset(token)


def block_of(work: float) -> contextlib.AbstractContextManager:
    """Within `small_blocks`, a large one gets its threads back."""
    return _blas().limit(limits=_available.get()) if work > LARGE else contextlib.nullcontext()

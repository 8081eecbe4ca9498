"""Results of kernels, as all processes of a solve must see them.

Two devices round a sum differently, and a GPU may do so from one call to the next. Every process runs the whole
trainer, and one that took another branch would wait for the rest forever. So what comes off a device is the first's.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator

import numpy as np

_thread = threading.local()  # only one thread may exchange, or the order would differ


def agreed(array: np.ndarray) -> np.ndarray:
    """Within `agreeing`, all processes call it in the same order, with the same shapes."""
    broadcast = getattr(_thread, "broadcast", None)
    return broadcast(array) if broadcast else array


@contextlib.contextmanager
def agreeing(broadcast: Callable[[np.ndarray], np.ndarray] | None) -> Iterator[None]:
    """With no `broadcast`, it is for work that differs from one process to the next."""
    before, _thread.broadcast = getattr(_thread, "broadcast", None), broadcast
    try:
        yield
    finally:
        _thread.broadcast = before

"""The processes of one solve, as the numerical code sees them.

Two devices round a sum differently, and a GPU may do so from one call to the next. Every process runs the whole
trainer, and one that took another branch would wait for the rest forever. So what comes off a device is the first's.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Team(NamedTuple):
    """All its processes make these calls in the same order, with the same shapes."""

    size: int
    rank: int
    add_up: Callable[[Sequence[np.ndarray]], None]  # replaces each array by its sum over the processes
    from_first: Callable[[np.ndarray], np.ndarray]


ALONE = Team(1, 0, lambda arrays: None, lambda array: array)

_thread = threading.local()  # only one thread may exchange, or the order would differ


def team() -> Team:
    return getattr(_thread, "team", ALONE)


def agreed(array: np.ndarray) -> np.ndarray:
    return team().from_first(array)


@contextlib.contextmanager
def working_in(own: Team) -> Iterator[None]:
    before, _thread.team = team(), own
    try:
        yield
    finally:
        _thread.team = before

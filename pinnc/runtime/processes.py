"""Several processes in one solve. Each runs the same seeded trainer, on the numbers that the first has computed."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils

from pinnc.diagnostics import PinncError, error
from pinnc.networks.team import ALONE, Team, working_in

SIZES = (2**12, 2**15, 2**18, 2**21)  # of one exchange, in bytes


class LostProcess(PinncError):
    """Another process of the solve has ended or cannot be reached."""


def is_first() -> bool:
    return jax.process_index() == 0


@contextlib.contextmanager
def exchanging() -> Iterator[None]:
    """Around anything that waits for the other processes."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as fault:
        if jax.process_count() == 1:
            raise
        hint = "the last checkpoint is intact; add `--resume` to continue from it"
        message = f"another process of this solve was lost, or the exchange with it failed: {fault!s:.200}"
        raise LostProcess(*error(message, "pinnc", hint).diagnostics) from None


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Around input that one process alone may refuse, so that all then end."""
    try:
        yield
    except PinncError:
        everywhere(False, "started")
        raise
    if not everywhere(True, "started"):
        raise error("another process of this solve refused its input", "pinnc", "its own message has the cause")


@contextlib.contextmanager
def in_step() -> Iterator[None]:
    """Around work that all processes do, and in which the first decides for all."""
    size = jax.process_count()
    with working_in(Team(size, jax.process_index(), _add_up, _from_first) if size > 1 else ALONE):
        yield


def _from_first(array: np.ndarray) -> np.ndarray:
    whole = np.array(array, order="C")
    for piece, words in _pieces(whole):
        with exchanging():
            piece[:] = multihost_utils.broadcast_one_to_all(words).view(piece.dtype)[: len(piece)]
    return whole


def _add_up(arrays: Sequence[np.ndarray]) -> None:
    """Each process adds the same parts in the same order, and so gets the same digits."""
    for piece, words in (pair for array in arrays for pair in _pieces(array)):
        with exchanging():
            piece[:] = multihost_utils.process_allgather(words).view(piece.dtype)[:, : len(piece)].sum(axis=0)


def _pieces(array: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of an array, each with its bytes. Those are padded to a few sizes, since each size is compiled."""
    assert array.flags.c_contiguous
    flat, most = array.reshape(-1), SIZES[-1] // array.itemsize
    for piece in (flat[start : start + most] for start in range(0, len(flat), most)):
        size = next(size for size in SIZES if size >= piece.nbytes)
        yield piece, np.pad(piece.view(np.uint8), (0, size - piece.nbytes)).view(np.uint32)


def everywhere(holds: bool, state: object) -> bool:
    """Whether something holds in every process. All must be in the same `state`, or their sums would be wrong."""
    if jax.process_count() == 1:
        return holds
    own = np.frombuffer(bytes([holds]) + hashlib.sha256(repr(state).encode()).digest()[:7], np.uint8)
    with exchanging():
        every = multihost_utils.process_allgather(own)
    if (every[:, 1:] != own[1:]).any():
        hint = "give each the same command, files and versions; for separate solves, add `--processes 1`"
        raise error("the processes of this solve are not doing the same work", "pinnc", hint)
    return bool(every[:, 0].all())

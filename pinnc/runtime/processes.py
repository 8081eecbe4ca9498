"""Several processes in one solve. Each runs the same seeded trainer, on the numbers that the first has computed."""

import contextlib
import hashlib
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from pinnc.diagnostics import PinncError, error
from pinnc.networks.agreement import agreeing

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
    with agreeing(_from_first if jax.process_count() > 1 else None):
        yield


def _from_first(array: np.ndarray) -> np.ndarray:
    """Its bytes go in pieces of a few sizes, since each size is compiled."""
    whole = np.array(array, order="C")
    content = whole.reshape(-1).view(np.uint8)
    for start in range(0, len(content), SIZES[-1]):
        piece = content[start : start + SIZES[-1]]
        padded = np.pad(piece, (0, next(size for size in SIZES if size >= len(piece)) - len(piece)))
        with exchanging():
            piece[:] = multihost_utils.broadcast_one_to_all(padded.view(np.uint32)).view(np.uint8)[: len(piece)]
    return whole


def everywhere(holds: bool, state: object) -> bool:
    """Whether something holds in every process. All must be in the same `state`, or their sums would be wrong."""
    if jax.process_count() == 1:
        return holds
    own = np.frombuffer(bytes([holds]) + hashlib.sha256(repr(state).encode()).digest()[:7], np.uint8)
    with exchanging():
        every = multihost_utils.process_allgather(own)
    if (every[:, 1:] != own[1:]).any():
        hint = (
            "give each the same command, files and versions, on like machines; for separate solves, add `--processes 1`"
        )
        raise error("the processes of this solve are not doing the same work", "pinnc", hint)
    return bool(every[:, 0].all())

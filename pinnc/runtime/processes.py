"""Several processes in one solve. Each runs the same seeded trainer, so they need agree only on the clock."""

import contextlib
import hashlib
import logging
import os
import socket
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from pinnc.diagnostics import PinncError, error

LAUNCHERS = {"slurm": "SLURM_STEP_NUM_TASKS", "ompi": "OMPI_COMM_WORLD_SIZE"}  # where each states its count
PATIENCE = 30  # seconds of silence after which a process counts as lost


class LostProcess(PinncError):
    """Another process of the solve has ended or cannot be reached."""


def join(coordinator: str | None = None, processes: int | None = None, process: int | None = None) -> int | None:
    """Joins the other processes of one solve, and returns this one's number, or None if it is alone.

    What is not given is taken from Slurm or Open MPI. Process 0 listens at `coordinator`, a `HOST:PORT`.
    """
    several = (name for name, variable in LAUNCHERS.items() if os.environ.get(variable) not in (None, "", "1"))
    launcher = next(several, "deactivate")
    hint = "give every process `--coordinator HOST:PORT`, `--processes N` and its own `--process`, from 0 to N - 1"
    if processes == 1 or (launcher == "deactivate" and (coordinator, processes, process) == (None, None, None)):
        return None
    if coordinator is not None:
        _check_address(coordinator, listens=process == 0)
    logging.getLogger("pinnc").warning("waiting for the other processes")
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM, which saves a checkpoint
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            cluster_detection_method=launcher,
            coordinator_bind_address=coordinator,  # not every interface
            heartbeat_timeout_seconds=PATIENCE,
        )
    except (KeyError, ValueError, RuntimeError) as fault:
        raise error(f"cannot join the other processes: {fault}", "pinnc", hint) from None
    return jax.process_index()


def _check_address(address: str, listens: bool) -> None:
    """JAX crashes on an address at which it cannot listen."""
    host, _, port = address.rpartition(":")
    hint = "write `HOST:PORT`, with an address of process 0's machine and a free port"
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise error(f"`{address}` is not an address", "--coordinator", hint)
    try:
        if listens:
            family, *_, place = socket.getaddrinfo(host.strip("[]"), port)[0]
            socket.create_server(place, family=family).close()
    except (OSError, UnicodeError) as fault:
        raise error(f"cannot listen at `{address}`: {fault}", "--coordinator", hint) from None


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


def everywhere(holds: bool, state: object) -> bool:
    """Whether something holds in every process. All must be in the same `state`, or their sums would be wrong."""
    if jax.process_count() == 1:
        return holds
    own = np.frombuffer(bytes([holds]) + hashlib.sha256(repr(state).encode()).digest()[:7], np.uint8)
    with exchanging():
        every = multihost_utils.process_allgather(own)
    if (every[:, 1:] != own[1:]).any():
        hint = "give each the same command and files, on like machines; for separate solves, add `--processes 1`"
        raise error("the processes of this solve are not doing the same work", "pinnc", hint)
    return bool(every[:, 0].all())

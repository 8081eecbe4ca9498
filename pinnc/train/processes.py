"""Several processes in one solve. Each runs the same seeded trainer, so they need agree only on the clock."""

import contextlib
import hashlib
import os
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
    counts = {name: int(os.environ.get(variable, 1)) for name, variable in LAUNCHERS.items()}
    launcher = max(counts, key=counts.__getitem__) if max(counts.values()) > 1 else "deactivate"
    hint = "give every process `--coordinator HOST:PORT`, `--processes N` and its own `--process`, from 0 to N - 1"
    if processes == 1 or (launcher == "deactivate" and (coordinator, processes, process) == (None, None, None)):
        return None
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise error(f"`{coordinator}` has no port", "--coordinator", hint)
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
    except (ValueError, RuntimeError) as fault:
        raise error(f"cannot join the other processes: {fault}", "pinnc", hint) from None
    return jax.process_index()


def is_first() -> bool:
    return jax.process_index() == 0


@contextlib.contextmanager
def exchanging() -> Iterator[None]:
    """Around anything that waits for the other processes."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError):
        if jax.process_count() == 1:
            raise
        hint = "the last checkpoint is intact; add `--resume` to continue from it"
        raise LostProcess(error("another process of this solve was lost", "pinnc", hint).diagnostics[0]) from None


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

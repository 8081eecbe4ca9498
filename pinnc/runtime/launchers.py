"""Joins the processes of one solve, whose numbers and address come from the user or from a launcher."""

import importlib.util
import logging
import os
from collections.abc import Sequence

from pinnc.diagnostics import error
from pinnc.runtime.roll_call import answer_roll, call_roll

# How many processes each has started. The first that is set counts, as `mpirun` may run inside a step of Slurm.
COUNTS = ("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
HEARTBEAT_SECONDS = 30  # of silence, after which a process counts as lost
HINT = "give every process `--coordinator HOST:PORT`, `--processes N` and its own `--process`, from 0 to N - 1"


def join(
    coordinator: str | None = None, processes: int | None = None, process: int | None = None, patience: float = 300.0
) -> int | None:
    """Joins the other processes of one solve, and returns this one's number, or None if it is alone.

    What is not given, JAX takes from Slurm or Open MPI. Process 0 listens at `coordinator`, a `HOST:PORT`. A process
    that is still missing after `patience` seconds is an error.
    """
    launched = next(filter(None, map(os.environ.get, COUNTS)), "1") != "1"
    if processes == 1 or not (launched or (coordinator, processes, process) != (None, None, None)):
        return None
    import jax  # slow, and so not before it is needed

    coordinator, devices = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS"), None
    if launched:
        coordinator, processes, process, devices = _detected(coordinator, processes, process)
    if coordinator is None or processes is None or process is None or not 0 <= process < processes:
        raise error("cannot join the other processes: an address or a number is missing or wrong", "pinnc", HINT)
    listening = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator)  # JAX's default is every interface
    logging.getLogger("pinnc").warning("process %d of %d is waiting for the others", process, processes)
    answer_roll(coordinator, processes, process, patience) if process else call_roll(listening, processes, patience)
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM, which saves a checkpoint
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            None if os.environ.get("JAX_LOCAL_DEVICE_IDS") else devices,
            cluster_detection_method="deactivate",
            coordinator_bind_address=listening,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )
    except (ValueError, RuntimeError) as fault:
        raise error(f"cannot join the other processes: {fault}", "pinnc", HINT) from None
    return jax.process_index()


def _detected(
    coordinator: str | None, processes: int | None, process: int | None
) -> tuple[str | None, int | None, int | None, Sequence[int] | None]:
    """What `jax.distributed.initialize` would find, and this process's devices. It never tells the address itself."""
    from jax._src.clusters import ClusterEnv, OmpiCluster

    method = None
    if COUNTS[0] in os.environ and not OmpiCluster.is_env_present():  # JAX would go on to Slurm, whose ranks collide
        if importlib.util.find_spec("mpi4py"):
            method = "mpi4py"
        elif None in (coordinator, processes, process):
            message = "JAX needs mpi4py to find the processes of Open MPI 5"
            raise error(message, "pinnc", f"run `pip install mpi4py`, or {HINT}")
        else:
            return coordinator, processes, process, None
    try:
        return ClusterEnv.auto_detect_unset_distributed_params(coordinator, processes, process, None, method, None)
    except (ImportError, KeyError, ValueError, RuntimeError) as fault:
        raise error(f"cannot read the launcher's settings: {fault!r}", "pinnc", HINT) from None

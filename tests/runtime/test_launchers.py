"""Launchers are mocked by their variables, and every address is the loopback."""

import os
import signal
import socket
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import ModuleSpec
from unittest import mock

import pytest

import pinnc
from pinnc.runtime import launchers
from pinnc.runtime.roll_call import answer_roll, call_roll

# As the daemon of `mpirun` leaves them to each of its children
SLURM = {
    "SLURM_JOB_ID": "4096",
    "SLURM_STEP_NODELIST": "127.0.0.1",
    "SLURM_NTASKS": "2",
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_PROCID": "1",
    "SLURM_LOCALID": "0",
}
OPEN_MPI_5 = {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
OPEN_MPI_4 = OPEN_MPI_5 | {"OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:9"}


def asked_of_jax(variables, *given):
    """The address, the count, the number, the devices and the address to listen at; None if JAX is never asked."""
    with (
        mock.patch.dict(os.environ, variables, clear=True),
        mock.patch.multiple(launchers, call_roll=mock.DEFAULT, answer_roll=mock.DEFAULT),
        mock.patch("jax.config.update"),
        mock.patch("jax.distributed.initialize") as initialize,
    ):
        pinnc.join(*given)
    return (call := initialize.call_args) and (*call.args, call.kwargs["coordinator_bind_address"])


@pytest.mark.parametrize(
    ("variables", "given", "expected"),
    [
        ({}, (), None),
        (SLURM, (), ("127.0.0.1:61440", 2, 1, [0], "127.0.0.1:61440")),
        (SLURM, (None, 1), None),
        (SLURM | {"SLURM_STEP_NUM_TASKS": "1"}, (), None),
        (SLURM | OPEN_MPI_4, (), ("127.0.0.1:61441", 4, 3, [1], "127.0.0.1:61441")),
        (SLURM | OPEN_MPI_4 | {"OMPI_COMM_WORLD_SIZE": "1"}, (), None),
        (OPEN_MPI_4, ("127.0.0.1:7",), ("127.0.0.1:7", 4, 3, [1], "127.0.0.1:7")),
        ({"JAX_COORDINATOR_BIND_ADDRESS": "[::1]:7"}, ("127.0.0.1:7", 2, 0), ("127.0.0.1:7", 2, 0, None, "[::1]:7")),
    ],
)
def test_numbers_come_from_the_innermost_launcher_and_only_its_address_is_bound(variables, given, expected):
    assert asked_of_jax(variables, *given) == expected


def test_open_mpi_5_needs_mpi4py_or_all_three_flags(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(pinnc.PinncError, match="pip install mpi4py"):
        asked_of_jax(SLURM | OPEN_MPI_5)
    assert asked_of_jax(SLURM | OPEN_MPI_5, "127.0.0.1:7", 4, 2)[:3] == ("127.0.0.1:7", 4, 2)
    world = mock.Mock(Get_rank=lambda: 3, Get_size=lambda: 4, bcast=lambda *_, **__: "127.0.0.1:7")
    world.Split_type().Get_rank = lambda: 1
    mpi4py = types.SimpleNamespace(MPI=mock.Mock(COMM_WORLD=world), __spec__=ModuleSpec("mpi4py", None))
    monkeypatch.setitem(sys.modules, "mpi4py", mpi4py)
    assert asked_of_jax(SLURM | OPEN_MPI_5) == ("127.0.0.1:7", 4, 3, [1], "127.0.0.1:7")


@pytest.mark.parametrize("given", [("127.0.0.1:7",), (None, 2, 0), ("127.0.0.1:7", 2, 2)])
def test_flags_that_are_missing_or_wrong_are_refused(given):
    with pytest.raises(pinnc.PinncError, match="give every process"):
        asked_of_jax({}, *given)


def test_an_address_that_cannot_serve_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address in ("127.0.0.1", "127.0.0.1:99999", f"127.0.0.1:{taken.getsockname()[1]}"):
            with pytest.raises(pinnc.PinncError, match="--coordinator"):
                pinnc.join(address, 2, 0)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.parametrize(
    ("others", "patience", "cause"),
    [
        ([(3, 1), (3, 2)], 60, None),
        ([(3, 1)], 1, "process 2 did not join within 1 s"),
        ([(3, 1), (3, 1)], 60, "two processes have the number 1"),
        ([(4, 1)], 60, "process 1 counts 4 processes, and process 0 counts 3"),
    ],
)
def test_all_that_have_come_learn_how_the_wait_has_ended(address, others, patience, cause):
    with ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(call_roll, address, 3, patience)]
        waits += [pool.submit(answer_roll, address, count, process, 60) for count, process in others]
    for fault in (wait.exception() for wait in waits):
        assert cause in str(fault) if cause else fault is None


def test_a_missing_first_process_is_named(address):
    with pytest.raises(pinnc.PinncError, match=f"process 0 did not answer at `{address}`"):
        pinnc.join(address, 2, 1, patience=0.2)


@pytest.mark.parametrize("process", [0, 1])
def test_the_wait_answers_a_signal(address, process):
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            answer_roll(address, 2, 1, 60) if process else call_roll(address, 2, 60)
    finally:
        signal.signal(signal.SIGALRM, before)

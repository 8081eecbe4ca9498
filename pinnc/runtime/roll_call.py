"""Waits until every process of a solve is there. JAX's own wait ignores Ctrl-C, and aborts when it gives up."""

import contextlib
import socket
import time
from collections.abc import Callable

from pinnc.diagnostics import PinncError, error

RETRY_SECONDS = 0.1
GREETING_SECONDS = 5.0  # for a process that has connected, to say its number
ALL_PRESENT = "all are present"
SEE_THEM = "start every process with the same `--coordinator` and `--processes`, and look for their own messages"


def call_roll(address: str, count: int, patience: float) -> None:
    """Process 0 listens where JAX will, and tells the others how the wait has ended."""
    deadline, present = time.monotonic() + patience, dict[int, socket.socket]()
    with contextlib.ExitStack() as connections:
        ending = "process 0 has ended while it waited"
        try:
            with _listening(address) as server:
                ending = _gathered(server, count, present, deadline, connections.enter_context)
                ending = ending or f"{_missing(count, present)} did not join within {patience:.0f} s"
        finally:
            for connection in present.values():
                with contextlib.suppress(OSError):
                    connection.sendall(f"{ending}\n".encode())
    _require_all(ending)


def answer_roll(address: str, count: int, process: int, patience: float) -> None:
    deadline, place = time.monotonic() + patience, _place(address)
    while True:
        try:
            connection = socket.create_connection(place, max(deadline - time.monotonic(), RETRY_SECONDS))
            break
        except (OSError, UnicodeError) as fault:
            if time.monotonic() > deadline or isinstance(fault, UnicodeError):
                raise _unjoined(f"process 0 did not answer at `{address}` within {patience:.0f} s: {fault}") from None
            time.sleep(RETRY_SECONDS)
    ending = ""
    with connection, contextlib.suppress(OSError):
        connection.settimeout(patience + GREETING_SECONDS)  # process 0 began its own wait before now
        connection.sendall(f"{process} of {count}\n".encode())
        ending = _line(connection)
    _require_all(ending or f"what listened at `{address}` has ended, or is not process 0")


def _gathered(
    server: socket.socket,
    count: int,
    present: dict[int, socket.socket],
    deadline: float,
    held: Callable[[socket.socket], socket.socket],
) -> str:
    """How the wait has ended, unless by the deadline."""
    while len(present) < count - 1:
        try:
            server.settimeout(max(deadline - time.monotonic(), 1e-3))
            (connection := held(server.accept()[0])).settimeout(GREETING_SECONDS)
            number, _, total = _line(connection).partition(" of ")
        except OSError:
            if time.monotonic() > deadline:
                return ""
            continue
        if not (number.isdecimal() and total.isdecimal()):  # not one of ours
            continue
        taken = int(number) in present
        present[-1 if taken else int(number)] = connection
        if taken:
            return f"two processes have the number {number}"
        if int(total) != count:
            return f"process {number} counts {total} processes, and process 0 counts {count}"
    return ALL_PRESENT


def _listening(address: str) -> socket.socket:
    try:
        family, *_, place = socket.getaddrinfo(*_place(address))[0]
        return socket.create_server(place, family=family)
    except (OSError, UnicodeError) as fault:
        hint = "write `HOST:PORT`, with an address of process 0's machine and a free port"
        raise error(f"cannot listen at `{address}`: {fault}", "--coordinator", hint) from None


def _place(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise error(f"`{address}` is not an address", "--coordinator", "write `HOST:PORT`")
    return host.strip("[]"), int(port)


def _line(connection: socket.socket) -> str:
    with connection.makefile(errors="replace") as stream:
        return stream.readline(500).strip()


def _missing(count: int, present: dict[int, socket.socket]) -> str:
    first, *others = (number for number in range(1, count) if number not in present)
    return f"process {first}" + f" and {len(others)} more" * bool(others)


def _require_all(ending: str) -> None:
    if ending != ALL_PRESENT:
        raise _unjoined(ending)


def _unjoined(cause: str) -> PinncError:
    return error(f"cannot join the other processes: {cause}", "pinnc", SEE_THEM)

"""What every command shares: exit statuses, the two output streams, and JAX's cache of compiled code."""

import enum
import os
import sys
import warnings

from pinnc.diagnostics import error, printable

CACHE_BYTES = 16 * 2**20  # JAX looks at every entry whenever it adds one, so a large cache is a slow one


class Exit(enum.IntEnum):
    DONE = 0
    DIFFERENT = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130


def say(text: str) -> None:
    """Writes lines to standard error. If nobody can read them, the work still goes on."""
    try:
        print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr, flush=True)
    except OSError:
        _silence(sys.stderr.fileno())


def show(text: str) -> None:
    """Writes to standard output, as UTF-8 in any locale. A reader that has seen enough, such as `head`, is no error."""
    try:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()
    except OSError as fault:
        _silence(sys.stdout.fileno())
        if not isinstance(fault, BrokenPipeError):
            raise error(f"cannot write the output: {fault.strerror}", "pinnc", "send it somewhere else") from None


def reserve_output() -> None:
    """Keeps standard output for results: what native code prints there, such as LAPACK's complaints, is dropped.

    That is never undone, because C and Fortran may hold their text back until the process ends.
    """
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:  # a closed stream's number must not go to a file
        pass
    os.close(spare)
    encoding = getattr(sys.stdout, "encoding", None)
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=encoding, closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    _silence(1)


def _silence(descriptor: int) -> None:
    """A stream that has failed needs this too: Python flushes it once more as it exits, and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, before JAX is imported. The user's own `JAX_...` variables come first."""
    import platformdirs

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:  # a limit would evict other programs' entries from the user's
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(platformdirs.user_cache_path("pinnc") / "jax")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")

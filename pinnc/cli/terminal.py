"""What every command shares: exit statuses, the two output streams, and JAX's cache of compiled code."""

import contextlib
import enum
import os
import sys
import warnings
from collections.abc import Iterator
from typing import TextIO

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
        _silence(sys.stderr)


def show(text: str) -> None:
    """Writes to standard output, as UTF-8 in any locale. A reader that has seen enough, such as `head`, is no error."""
    try:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()
    except OSError as fault:
        _silence(sys.stdout)
        if not isinstance(fault, BrokenPipeError):
            raise error(f"cannot write the output: {fault.strerror}", "pinnc", "send it somewhere else") from None


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Drops what is written to standard output, by native code too."""
    kept = os.dup(sys.stdout.fileno())
    _silence(sys.stdout)
    try:
        yield
    finally:
        os.dup2(kept, sys.stdout.fileno())
        os.close(kept)


def _silence(stream: TextIO) -> None:
    """Python flushes each stream once more as it exits, and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, before JAX is imported. The user's own `JAX_...` variables come first."""
    import platformdirs

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(platformdirs.user_cache_path("pinnc") / "jax"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")

"""Reads a file that the user named, with a message for each way in which that fails."""

from pathlib import Path

from pinnc.diagnostics import SourceSpan, error, suggest


def read_at_most(path: str | Path, size: int, span: SourceSpan | None = None) -> bytes:
    """The first `size` bytes. A fault is reported at `span`, where the path was written, or else at the path."""
    where, file = span or str(path), Path(path)
    try:
        with file.open("rb") as stream:
            return stream.read(size)
    except FileNotFoundError:
        hint = suggest(file.name, (other.name for other in file.parent.glob("*") if other.suffix == file.suffix))
        base = "the `.pinn` file" if span else "the current folder"
        raise error(f"there is no file `{path}`", where, hint or f"a path is relative to {base}") from None
    except IsADirectoryError:
        raise error(f"`{path}` is a folder", where, "name a file in it") from None
    except OSError as fault:
        raise error(f"cannot read `{path}`: {fault.strerror}", where, "check the path and its permissions") from None
    except ValueError:
        raise error(f"`{path}` is not a valid path", where, "remove the control characters from it") from None

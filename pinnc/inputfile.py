"""Reads the files that the user named, each once, with a message for each way in which that fails."""

import contextlib
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pinnc.diagnostics import SourceSpan, error, suggest

Made = TypeVar("Made")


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


class InputFile:
    """A file that is read once. What is made of its content is kept with it."""

    def __init__(self, path: str | Path, content: bytes | None = None) -> None:
        self.path, self.kept = str(path), content
        self._made: dict[Hashable, Any] = {}

    def content(self, limit: int, span: SourceSpan | None = None) -> bytes | None:
        """None if there are more than `limit` bytes."""
        if self.kept is None:
            with contextlib.suppress(OSError, ValueError):  # reading gives the message
                if Path(self.path).stat().st_size > limit:
                    return None
            content = read_at_most(self.path, limit + 1, span)
            self.kept = content if len(content) <= limit else None
        return None if self.kept is None or len(self.kept) > limit else self.kept

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


class InputFiles:
    """The files of a problem, by their names in its source: those with a `content`, or else in a folder."""

    def __init__(self, folder: str | Path | None, content: Mapping[str, bytes] | None = None) -> None:
        self._folder = folder
        self._files = {name: InputFile(name, own) for name, own in (content or {}).items()}

    def named(self, name: str, span: SourceSpan) -> InputFile:
        if name not in self._files:
            if self._folder is None:
                hint = "a solution keeps the data files of its problem, and reads no others"
                raise error(f"there is no copy of `{name}`", span, hint)
            self._files[name] = InputFile(Path(self._folder, name))
        return self._files[name]

    def contents(self) -> dict[str, bytes]:
        """Of those that were given or have been read."""
        return {name: file.kept for name, file in self._files.items() if file.kept is not None}

    def closed(self) -> "InputFiles":
        """The same files with what has been made of them, and no others, since the folder may change."""
        files = InputFiles(None)
        files._files = {name: self._files[name] for name in self.contents()}
        return files

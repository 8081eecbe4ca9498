"""Which files pinnc wrote. A ledger has a digest of each one's name and content, so the file needs no mark of its own.

A run folder has its own ledger, which moves with it. Other files are in the user's, or else in one beside them.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

LEDGER = ".pinnc-written"
VERSION_FILE = "pinnc-format"
PICTURES, PICTURE_SUFFIXES = "pictures", (".png", ".pdf", ".svg", ".gif")
# The start of a PNG file as Matplotlib writes it at pinnc's 140 dots an inch. An image editor leaves another.
AS_DRAWN = re.compile(rb"\x89PNG.{37}Software\0Matplotlib.{,80}pHYs(\0\0\x15\x88){2}.{9}IDAT", re.DOTALL)


def runs_around(path: Path) -> list[Path]:
    """The run folders that hold a path, from the inside out."""
    return [folder for folder in path.parents if (folder / VERSION_FILE).exists()]


def is_ours(path: Path) -> bool:
    """Whether pinnc wrote this file, under this name, and nobody has changed it since."""
    if not _is_plain(path):
        return False
    return any(_entry(path.name, path) in _entries(ledger) for ledger in _ledgers(path))


def enter(path: Path, content: Path) -> None:
    """Notes that pinnc is writing what `content` holds to `path`. If it cannot, the file will count as the user's."""
    entry = _entry(path.name, content)
    for ledger in _ledgers(path):
        with contextlib.suppress(OSError):
            if _is_plain(ledger) or not (ledger.exists() or ledger.is_symlink()):
                new = {entry} - _entries(ledger) if ledger.exists() else {entry} | _entries(ledger)
                ledger.parent.mkdir(parents=True, exist_ok=True)
                with ledger.open("ab") as stream:
                    stream.write(b"".join(line + b"\n" for line in sorted(new)))
                return


def pictures_in(run: Path) -> Iterator[Path]:
    """The files at the places where `solve` and `plot` draw."""
    for folder in (run, run / PICTURES):
        if not folder.is_symlink() or folder == run:
            yield from (path for path in sorted(folder.glob("*")) if path.suffix in PICTURE_SUFFIXES)


def _ledgers(path: Path) -> list[Path]:
    places = runs_around(path.parent.resolve() / path.name)[:1] or [platformdirs.user_state_path("pinnc"), path.parent]
    return [place / LEDGER for place in places]


def _entries(ledger: Path) -> set[bytes]:
    """A run that has no ledger, as those of pinnc 0.1.0, has its pictures told by their look."""
    with contextlib.suppress(OSError):
        if _is_plain(ledger):
            return set(ledger.read_bytes().split())
        if (ledger.parent / VERSION_FILE).exists():
            found = filter(_is_plain, pictures_in(ledger.parent))
            return {_entry(path.name, path) for path in found if AS_DRAWN.match(path.read_bytes())}
    return set()


def _entry(name: str, content: Path) -> bytes:
    with content.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.sha256(name.encode(errors="replace") + b"/"))
    return digest.hexdigest()[:16].encode()


def _is_plain(path: Path) -> bool:
    """A link could lead anywhere, and a pipe would never end."""
    return path.is_file() and not path.is_symlink()

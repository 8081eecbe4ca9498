"""The run folder as files: its format version, its lock, atomic writes, and reads that stay inside it."""

import contextlib
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import filelock

from pinnc.datafile import SUFFIXES as TABLES
from pinnc.diagnostics import PinncError, error
from pinnc.results import ledger
from pinnc.results.ledger import LEDGER, VERSION_FILE

FORMAT = 2
LOCK = ".pinnc-lock"
PARTIAL = ".pinnc-partial"  # a file that is still being written; one name will do, under the lock
SHAPES = (".step", ".stp", ".stl", ".msh")
STORED = re.compile(rf"(data|weights)/[0-9a-f]{{16}}({'|'.join(map(re.escape, ('.npz', *TABLES, *SHAPES)))})")
COVARIANCE = "covariance.csv"
TEXTS = ("problem.pinn", "summary.json", "history.csv", COVARIANCE)  # these and the pictures are only for people
ASIDE = "earlier-"


class Folder:
    """A run folder. Data and weights are stored under their digests, so that a new file never replaces one in use."""

    def __init__(self, path: str | os.PathLike[str], force: bool = False) -> None:
        self.path, self._force = Path(path), force
        self._behind: dict[str, str] = {}  # why each file for people is not up to date

    def fault(self, message: str, hint: str) -> PinncError:
        return error(message, str(self.path), hint)

    def damaged(self, cause: str) -> PinncError:
        return self.fault(f"the run folder is damaged: {cause}", "restore it from a copy, or solve the problem again")

    def check_format(self) -> int:
        """The folder's format. Refuses all but a run folder that this version can read."""
        if not self.has(VERSION_FILE):
            message = "this is not a run folder" if self.has(".") else "there is no such run folder"
            raise self.fault(message, "name a folder that `pinnc solve` wrote")
        version = self.read(VERSION_FILE).strip()
        if not re.fullmatch(rb"[1-9][0-9]{0,5}", version):
            raise self.damaged(f"`{VERSION_FILE}` holds no version")
        if int(version) > FORMAT:
            message = f"the run folder has format {int(version)}, and this pinnc reads formats up to {FORMAT}"
            raise self.fault(message, "upgrade pinnc")
        return int(version)

    def mark(self, version: int) -> None:
        self.write(VERSION_FILE, f"{version}\n".encode())

    @contextlib.contextmanager
    def claimed(self, existing: bool = False) -> Iterator["Folder"]:
        """The folder, made unless `existing`, locked, and shown to be writable. Any but a run is left untouched."""
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        with self._writing():
            if existing or self.has(VERSION_FILE):
                self.check_format()
            elif self.has(".") and not self._empty():
                raise self.fault("this exists and is not a run folder", "choose a new or empty folder for the run")
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                hint = "wait for it to end, or choose another folder"
                raise self.fault("another solve is writing to this folder", hint) from None
        try:
            self.mark(self.check_format() if self.has(VERSION_FILE) else FORMAT)  # only a new record raises it
            yield self
        finally:
            lock.release()
            for name, cause in self._behind.items():
                logging.getLogger("pinnc").warning("warning: %s is not up to date: %s", self.path / name, cause)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def inside(self, name: str) -> Path:
        """The path of an entry, which no link may lead out of the folder."""
        if not Path(os.path.realpath(self.path / name)).is_relative_to(os.path.realpath(self.path)):
            raise self.damaged(f"`{name}` leads out of the folder")
        return self.path / name

    def read(self, name: str) -> bytes:
        try:
            if not self.inside(name).is_file():  # a pipe or a device would never end
                raise self.damaged(f"`{name}` is missing")
            return (self.path / name).read_bytes()
        except OSError as fault:
            raise self.fault(f"cannot read `{name}`: {fault.strerror}", "check its permissions") from None

    def write(self, name: str, content: bytes) -> None:
        """Replaces a file in one step, and only once its content is on the disk.

        One that is only for people is left as it is if it is the user's, or locked. That is a warning at the end.
        """
        if name in TEXTS or name.endswith(ledger.PICTURE_SUFFIXES):
            self._offer(name, content)
        else:
            with self._writing():
                self._replace(name, content)

    def remove(self, name: str) -> None:
        with self._writing():
            (self.path / name).unlink(missing_ok=True)

    def store(self, kind: str, suffix: str, content: bytes) -> str:
        """Writes content under a name that no other content has, and returns that name."""
        name = f"{kind}/{_digest(content)}{suffix}"
        self.write(name, content)
        return name

    def stored(self, name: str) -> bytes:
        """The content that `store` wrote, unchanged."""
        if not STORED.fullmatch(name):
            raise self.damaged(f"`{name}` is not one of its files")
        content = self.read(name)
        if _digest(content) != Path(name).stem:
            raise self.damaged(f"`{name}` has changed")
        return content

    def keep_only(self, needed: Callable[[str], bool]) -> None:
        """Removes every other file that `store` wrote, and nothing else."""
        found = (f"{kind}/{path.name}" for kind in ("data", "weights") for path in self.inside(kind).glob("*"))
        for name in [name for name in found if STORED.fullmatch(name) and not needed(name)]:
            with contextlib.suppress(OSError):  # the next write tries again
                (self.path / name).unlink()

    def wrote(self, name: str) -> bool:
        """Whether a file is as pinnc left it."""
        with contextlib.suppress(OSError):
            return ledger.is_ours(self.path / name)
        return False

    def adopt(self, name: str, content: bytes) -> None:
        """Counts a file as pinnc's, if it has this content."""
        with contextlib.suppress(OSError, PinncError):
            if self.read(name) == content:
                ledger.enter(self.path / name, self.path / name)

    def remove_pictures(self) -> None:
        """Removes the pictures that pinnc drew, and no others."""
        for path in ledger.pictures_in(self.path):
            try:
                if ledger.is_ours(path):
                    path.unlink()
            except OSError as fault:
                self._behind[str(path.relative_to(self.path))] = f"it cannot be removed ({fault.strerror})"

    def set_aside(self) -> list[Path]:
        """The run folders that `copy_aside` made, the oldest first."""
        found = (path for path in self.path.glob(f"{ASIDE}*") if re.fullmatch(f"{ASIDE}[0-9]+", path.name))
        return sorted(found, key=lambda path: int(path.name.removeprefix(ASIDE)))

    def copy_aside(self, record: str, version: int, texts: Mapping[str, bytes] | None = None) -> Path:
        """Makes a run folder inside this one, in one step, of a record of some format and of the files that go with it.

        Any `texts` take the place of the folder's files for people, which are then of another record.
        """
        content, others = self.read(record), self.set_aside()
        for other in others[-2:]:  # a solve that then was killed may have copied both records
            with contextlib.suppress(PinncError):
                if Folder(other).read(record) == content:
                    return other
        number = int(others[-1].name.removeprefix(ASIDE)) + 1 if others else 1
        stored = {match[0] for match in STORED.finditer(content.decode(errors="replace"))}
        pictures = (str(path.relative_to(self.path)) for path in ledger.pictures_in(self.path))
        partial = Folder(self.path / f"{PARTIAL}-run")
        try:
            with self._writing():
                shutil.rmtree(partial.path, ignore_errors=True)
                partial.path.mkdir()
                partial.mark(version)
                for name in filter(self.has, (record, *stored)):
                    partial.write(name, self.read(name))
                if texts is None:
                    texts = {name: self.read(name) for name in filter(self.wrote, (*TEXTS, *pictures))}
                for name, text in texts.items():
                    partial.write(name, text)
                return partial.path.rename(self.path / f"{ASIDE}{number}")
        finally:
            shutil.rmtree(partial.path, ignore_errors=True)

    def _offer(self, name: str, content: bytes) -> None:
        path = self.path / name
        try:
            if not self.has(name) or self._force or ledger.is_ours(path):
                self._replace(name, content, noted=True)
            elif not (path.is_file() and path.read_bytes() == content):
                self._behind[name] = "pinnc did not write what it holds; remove it, or add `--force` next time"
                return
            self._behind.pop(name, None)
        except OSError as fault:
            self._behind[name] = f"it cannot be written ({fault.strerror})"

    def _replace(self, name: str, content: bytes, noted: bool = False) -> None:
        partial = self.path / PARTIAL
        self.inside(str(Path(name).parent)).mkdir(exist_ok=True)
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if noted:
                ledger.enter(self.path / name, partial)
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def _empty(self) -> bool:
        return self.path.is_dir() and all(entry.name in (LOCK, PARTIAL, LEDGER) for entry in self.path.iterdir())

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as fault:
            hint = "make room on the disk, or choose a folder that you may write to"
            raise self.fault(f"cannot write the run folder: {fault.strerror}", hint) from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]

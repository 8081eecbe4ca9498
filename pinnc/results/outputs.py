"""Files that the user asks for: their names, and a write that is atomic and replaces only pinnc's own output."""

import contextlib
import filecmp
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from pinnc.diagnostics import error
from pinnc.results import ledger

LONGEST = 60
# Of a run's own files, those with a suffix that pinnc writes on request. Some file systems ignore letter case.
OWN_FILE, OWN_FOLDERS = "history.csv", ("data", "weights")


def plain_names(texts: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Names of ASCII letters, digits and underscores, with distinct keys: `v[1]` is `v_1`, and `θ` is `theta`."""
    names: dict[str, str] = {}
    for text in texts:
        spelled = "".join(map(_ascii, unicodedata.normalize("NFKD", text)))
        name = stem = "_".join(re.findall("[A-Za-z0-9]+", spelled))[:LONGEST] or "value"
        count = 1
        while key(name) in names:
            name = f"{stem}_{(count := count + 1)}"
        names[key(name)] = name
    return list(names.values())


def _ascii(letter: str) -> str:
    if letter.isascii() or not letter.isalpha():
        return "" if unicodedata.combining(letter) else letter
    word = re.split("[ -]", unicodedata.name(letter, "u").removesuffix(" SYMBOL"))[-1].replace("LAMDA", "LAMBDA")
    return word.capitalize() if letter.isupper() else word.lower()


@contextlib.contextmanager
def writing(
    paths: Collection[str | os.PathLike[str]], force: bool, inputs: Collection[bytes] = ()
) -> Iterator[list[Path]]:
    """New files to fill, which then take the places of `paths`, unless that would lose a file of the user's.

    `inputs` are the contents of the problem's data files, which are the user's whoever wrote them.
    """
    with contextlib.ExitStack() as stack:
        partials = [stack.enter_context(replacing(path, _spare_runs)) for path in paths]
        yield partials
        targets = [Path(os.path.realpath(path)) for path in paths]
        for path, target, partial in zip(paths, targets, partials, strict=True):
            if (
                not force
                and target.exists()
                and target.stat().st_size
                and not filecmp.cmp(target, partial, shallow=False)
            ):
                hint = "choose another name, or add `--force` to replace it"
                if any(len(data) == target.stat().st_size and data == target.read_bytes() for data in inputs):
                    raise error("this file holds the problem's own data", os.fspath(path), hint)
                if not ledger.is_ours(target):
                    raise error("this file exists, and pinnc did not write what it holds", os.fspath(path), hint)
        for target, partial in zip(targets, partials, strict=True):
            ledger.enter(target, partial)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], *checks: Callable[[Path, str], None]) -> Iterator[Path]:
    """A new file to fill, which then takes the place of `path` in one step. Missing folders are made."""
    try:
        target = Path(os.path.realpath(path))
        for check in checks:
            check(target, os.fspath(path))
        if target.exists() and not target.is_file():
            raise error("this exists and is not a file", os.fspath(path), "choose another name")
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".pinnc-{secrets.token_hex(8)}")
        partial.touch(exist_ok=False)
    except (OSError, ValueError) as fault:
        raise _unwritable(fault, path) from None
    try:
        yield partial
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as fault:
        raise _unwritable(fault, path) from None
    finally:
        partial.unlink(missing_ok=True)


def _unwritable(fault: Exception, path: str | os.PathLike[str]) -> Exception:
    hint = "choose a place that you may write to, and that has room"
    return error(f"cannot write the file: {getattr(fault, 'strerror', None) or fault}", os.fspath(path), hint)


def _spare_runs(target: Path, given: str) -> None:
    """A link may lead to any of a run's files, so only a name with the suffix that was asked for is replaced there."""
    for run in ledger.runs_around(target):
        first = target.relative_to(run).parts[0].casefold()
        if first in (OWN_FILE, *OWN_FOLDERS) or target.suffix != Path(given).suffix:
            raise error("this is one of a run folder's own files", given, "choose another name")

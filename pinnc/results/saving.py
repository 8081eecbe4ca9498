"""Puts a solution in a run folder that may hold another, and keeps what would be lost."""

import contextlib
import json
import logging
import math
from pathlib import Path

import numpy as np

from pinnc.diagnostics import PinncError
from pinnc.results import snapshot
from pinnc.results.folder import Folder
from pinnc.results.snapshot import CHECKPOINT, RESULT, Snapshot
from pinnc.results.statement import Statement

log = logging.getLogger("pinnc")


class Saver:
    """Writes one solve's checkpoints and its result to a claimed folder, and keeps a checkpoint unless it `resumes`."""

    def __init__(self, folder: Folder, statement: Statement, resumes: bool = False) -> None:
        self._folder, self._data = folder, snapshot.store_data(folder, statement)
        self._shown = _readable(folder, RESULT, CHECKPOINT)  # what the folder's pictures and tables are of
        if self._shown and not folder.wrote("history.csv"):
            _recognize(folder, self._shown)
        self._resumes = resumes
        self._stopped = not resumes and (folder.path / CHECKPOINT).is_file()  # another solve's checkpoint is there

    def _keep_stopped(self) -> None:
        if self._stopped:
            log.warning("the checkpoint of an unfinished solve is kept in %s", _copy_aside(self._folder, CHECKPOINT))
            self._stopped = False

    def checkpoint(self, state: Snapshot) -> None:
        self._keep_stopped()
        if self._folder.has(RESULT):
            snapshot.write(self._folder, CHECKPOINT, state, self._data)
            return
        if self._shown:
            self._folder.remove_pictures()
        self._shown = None
        snapshot.write(self._folder, CHECKPOINT, state, self._data)

    def result(self, new: Snapshot) -> None:
        self._keep_stopped()
        folder, old = self._folder, self._shown
        kept = None
        if folder.has(RESULT) and not (old and _is_expendable(old, new, self._resumes)):
            try:
                kept = _copy_aside(folder, RESULT)
            except PinncError:
                with contextlib.suppress(PinncError):  # no result is replaced, and `--resume` has the new one
                    self.checkpoint(new)
                raise
        if kept or not (folder.has(RESULT) and old and old.verdict.converged):  # else they show the same solution
            folder.remove_pictures()
        snapshot.write(folder, RESULT, new, self._data)
        if kept:
            log.warning("the earlier %sresult is kept in %s", "converged " * bool(old and old.verdict.converged), kept)
        if not (new.verdict.converged or (kept and old and old.verdict.converged)) and (last := _last_good(folder)):
            log.warning("the last converged result is kept in %s", last)


def _copy_aside(folder: Folder, record: str) -> Path:
    """The copy has the record's own format. The files for people are of the result, if there is one."""
    saved, texts = _readable(folder, record), None
    if record == CHECKPOINT and folder.has(RESULT):
        texts = snapshot.texts(saved) if saved else {}
    return folder.copy_aside(record, saved.format if saved else folder.check_format(), texts)


def _is_expendable(old: Snapshot, new: Snapshot, resumed: bool) -> bool:
    """Whether a new result of the same problem is as good as the old one, or as was asked of that."""
    stated = [(one.statement.mathematics, one.statement.overrides, one.statement.data) for one in (old, new)]
    before, after = (one.reach.way * one.reach.time if one.reach else math.inf for one in (old, new))
    if after < before or (resumed and after > before):
        as_good = after > before
    elif old.verdict.converged:
        as_good = new.verdict.converged and new.verdict.estimate <= old.plan.settings.tol and _agree(old, new)
    elif math.isfinite(min(old.verdict.estimate, new.verdict.estimate)):
        as_good = new.verdict.estimate <= old.verdict.estimate
    else:
        as_good = resumed or new.verdict.steps >= old.verdict.steps
    return as_good and stated[0] == stated[1]


def _agree(old: Snapshot, new: Snapshot) -> bool:
    """Whether two converged results are the same solution, of the several that a problem may have."""
    if not (old.probes and new.probes and old.probes.points == new.probes.points):
        return False
    before, after = (
        {name: np.array(values) for name, values in (*probes.values.items(), *one.verdict.unknowns.items())}
        for one, probes in ((old, old.probes), (new, new.probes))
    )
    slack = min(10 * old.plan.settings.tol, 0.1)  # an error at one point may be well above its mean
    return before.keys() == after.keys() and all(
        np.allclose(after[name], values, 1e-9, slack * (np.ptp(values) or np.abs(values).max()))
        for name, values in before.items()
    )


def _readable(folder: Folder, *files: str) -> Snapshot | None:
    try:
        saved = snapshot.read(folder, *files)
        return saved if saved.statement.mathematics else None  # its source must parse
    except (PinncError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        return None


def _last_good(folder: Folder) -> Path | None:
    records = ((path, _readable(Folder(path), RESULT)) for path in reversed(folder.set_aside()))
    return next((path for path, saved in records if saved and saved.verdict.converged), None)


def _recognize(folder: Folder, saved: Snapshot) -> None:
    """In a run that was written without a ledger, a file that says only what the record says is pinnc's."""
    texts = snapshot.texts(saved)
    with contextlib.suppress(PinncError, AttributeError, RecursionError, ValueError):
        if (found := json.loads(folder.read("summary.json"))).items() <= snapshot.summary(
            saved.verdict, saved.reach
        ).items():
            texts["summary.json"] = snapshot.as_json(found).encode()
    for name, text in texts.items():
        folder.adopt(name, text)

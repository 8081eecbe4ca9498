"""Run folders that the last release of format 1 wrote, each beside the values that it gave."""

import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.results import snapshot
from pinnc.results.folder import Folder
from pinnc.results.recording import resumed, starting_point
from pinnc.results.saving import Saver
from pinnc.results.snapshot import CHECKPOINT, RESULT
from pinnc.results.tables import history_csv
from tests.cli.invoking import invoke
from tests.results.made import HEAT, patched
from tests.results.test_folder import contents

RELEASED = Path(__file__).with_name("released")


def restated(name, folder):
    """The problem of a run, beside its data."""
    statement = snapshot.read(Folder(RELEASED / name), RESULT).statement
    for file, content in {"again.pinn": statement.source.text.encode(), **statement.data}.items():
        (folder / file).write_bytes(content)
    return folder / "again.pinn"


@pytest.mark.parametrize("name", ["corner", "layer", "fit", "interface"])
def test_it_opens_whole(name, tmp_path):
    run, known = RELEASED / name, json.loads((RELEASED / f"{name}.json").read_text())
    solution, at = pinnc.open_run(run), {key: np.array(value) for key, value in known["at"].items()}
    solution.export(tmp_path / "old.py", "u", "u_x")
    module = runpy.run_path(str(tmp_path / "old.py"))
    for expression, values in known["values"].items():
        assert_allclose(solution.eval(expression, **at), values, atol=1e-8)
        assert_allclose(module[expression](**at), values, atol=1e-8)
    assert_allclose(solution.function("u")(**at), known["values"]["u"], atol=1e-6)
    assert solution.summary.items() >= json.loads((run / "summary.json").read_text()).items()
    assert history_csv(solution.history) == (run / "history.csv").read_text()
    assert list(solution.plot(kind=["field", "convergence"])) == ["u", "convergence"]
    again = pinnc.load(restated(name, tmp_path))
    system = again.derive().system
    assert resumed(Folder(run), again.statement, system, again.settings()).history == solution.history
    assert list(starting_point(solution, system).functions) == ["u"]


def test_a_solve_starts_from_it_and_goes_on_in_it(tmp_path):
    run, file = shutil.copytree(RELEASED / "fit", tmp_path / "run"), restated("fit", tmp_path)
    old, before = pinnc.open_run(run), contents(run)
    assert invoke("solve", file, "--from", run, "--out", tmp_path / "other").exit_code == 0
    assert contents(run) == before
    assert invoke("solve", file, "--resume", "--out", run).exit_code == 0
    new = pinnc.open_run(run)
    assert new.history[: len(old.history)] == old.history != new.history
    assert new.summary["unknowns"] == pytest.approx(old.summary["unknowns"], rel=1e-3)
    assert (run / "pinnc-format").read_text() == "2\n"


def test_a_solve_that_saves_nothing_leaves_the_format(tmp_path):
    run = shutil.copytree(RELEASED / "fit", tmp_path / "run")
    with pytest.raises(pinnc.PinncError, match="cannot resume"):
        pinnc.parse(HEAT).solve(out=run, resume=True)
    assert (run / "pinnc-format").read_text() == "1\n"


def test_a_solve_into_it_may_be_killed_at_any_moment(tmp_path, monkeypatch):
    """The folder holds a result and a later checkpoint. Every rename and removal is a moment."""
    run, new = shutil.copytree(RELEASED / "fit", tmp_path / "run"), patched(HEAT, {"u": "x*t"}, degree=2).snapshot()
    shutil.copy(RELEASED / "layer" / RESULT, run / CHECKPOINT)
    shutil.copytree(RELEASED / "layer/weights", run / "weights", dirs_exist_ok=True)
    old, moments = {file: (run / file).read_bytes() for file in (RESULT, CHECKPOINT)}, {}

    def solve(path):
        with Folder(path).claimed() as folder:
            saver = Saver(folder, new.statement)
            saver.checkpoint(new)
            saver.result(new)

    def holders(path, file):
        places = [path, *Folder(path).set_aside()]
        return [one for one in places if (one / file).exists() and (one / file).read_bytes() == old[file]]

    def watched(act):
        def acting(*given, **options):
            act(*given, **options)
            state = frozenset(one for one in contents(run).items() if "/.pinnc" not in str(one[0]))
            if state not in moments:
                moments[state] = shutil.copytree(run, tmp_path / str(len(moments)))

        return acting

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        solve(run)
    assert len(moments) > 10
    for killed in moments.values():
        assert holders(killed, RESULT) and holders(killed, CHECKPOINT)
        for folder in map(Folder, [killed, *Folder(killed).set_aside()]):
            formats = [snapshot.read(folder, file).format for file in old if folder.has(file)]
            assert max(formats) <= folder.check_format()
        solve(killed)
        assert snapshot.read(Folder(killed), RESULT).statement.source.text == HEAT
        for file, name in [(RESULT, "fit"), (CHECKPOINT, "layer")]:
            [copy] = holders(killed, file)
            assert Folder(copy).check_format() == snapshot.read(Folder(copy), file).format == 1
            assert (copy / "problem.pinn").read_text() == (RELEASED / name / "problem.pinn").read_text()

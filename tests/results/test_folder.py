import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pinnc
from pinnc.results.folder import Folder
from pinnc.results.recording import Recording, resumed, starting_point
from pinnc.spec import Choice, Settings
from pinnc.verdict import Progress
from tests.results.made import HEAT, HISTORY, made

CONTROL = """
domain x in [0, 1]
param beta = 0.5
field y
control u in [-3, table("../limit.csv")]
minimize int((y - 1)^2)/2 + beta/2*int(u^2)
-y'' = u
y = 0 on boundary
"""
X = np.linspace(0, 1, 9)


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    """Its data file is gone by the time it is used."""
    home = tmp_path_factory.mktemp("source")
    (home / "problem").mkdir()
    (home / "limit.csv").write_text("x,limit\n0,1\n1,0.5\n")
    solution = made(CONTROL, {"p": "cos(5*x)"}, home / "problem", beta=0.25)
    shutil.rmtree(home)
    return solution


@pytest.fixture
def run(control, tmp_path):
    control.save(tmp_path / "run")
    return tmp_path / "run"


def edit(run, change):
    record = json.loads((run / "run.json").read_text())
    change(record)
    (run / "run.json").write_text(json.dumps(record))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def recording(solution, folder, earlier=None):
    return Recording(solution.statement, solution.definitions, solution.problem, solution.plan, folder, earlier, None)


def test_a_moved_run_opens_as_it_was_saved(control, run, tmp_path):
    opened = pinnc.open_run(run.rename(tmp_path / "moved"))
    assert json.loads((tmp_path / "moved/summary.json").read_text()) == opened.summary == control.summary
    shutil.rmtree(tmp_path / "moved")
    assert_array_equal(opened.eval("y'", x=X), control.eval("y'", x=X))
    assert_allclose(opened.eval("u", x=X), np.clip(-np.cos(5 * X) / 0.25, -3, 1 - X / 2))
    assert (opened.plan, opened.history) == (control.plan, HISTORY)
    assert_array_equal(opened.verdict.collocation[1], control.verdict.collocation[1])
    assert opened.summary["error_estimate"] is None


def test_a_run_of_the_first_format_opens():
    solution = pinnc.open_run(Path(__file__).with_name("format_1"))
    assert solution.summary["status"] == "converged"
    assert_allclose(solution.eval("y", x=X), np.sin(np.pi * X), atol=1e-7)
    assert_allclose(solution.eval("u", x=X), np.pi**2 * np.sin(np.pi * X) - X, atol=1e-6)


def link_out(run):
    (run / "weights").rename(run.parent / "elsewhere")
    (run / "weights").symlink_to(run.parent / "elsewhere")


def store_objects(run):
    np.savez(run.parent / "objects.npz", **{"y weights": np.array([{}])})
    name = Folder(run).store("weights", ".npz", (run.parent / "objects.npz").read_bytes())
    edit(run, lambda record: record.update(weights=name))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such run folder"),
        (lambda run: (run / "pinnc-format").unlink(), "not a run folder"),
        (lambda run: (run / "pinnc-format").write_text("3\n"), "format 3.*\nhint: upgrade"),
        (lambda run: (run / "pinnc-format").write_text("one"), "damaged"),
        (lambda run: (run / "run.json").unlink(), "holds no solution"),
        (lambda run: os.truncate(run / "run.json", 100), "damaged"),
        (lambda run: (run / "run.json").write_text("[" * 100_000), "damaged"),
        (lambda run: os.truncate(next(run.glob("weights/*")), 100), "npz` has changed"),
        (lambda run: next(run.glob("data/*")).unlink(), "csv` is missing"),
        (lambda run: edit(run, lambda record: record.pop("plan")), "damaged"),
        (lambda run: edit(run, lambda record: record["functions"].pop("p")), "no weights"),
        (lambda run: edit(run, lambda record: record["functions"]["y"]["network"].update(width=5)), "do not fit"),
        (lambda run: edit(run, lambda record: record["functions"]["y"].update(scale=2.1)), "`y` does not have"),
        (lambda run: edit(run, lambda record: record["definitions"]["controls"].update(u="p")), "`u` does not have"),
        (lambda run: edit(run, lambda record: record.update(source="import os")), "its problem is refused"),
        (lambda run: edit(run, lambda record: record.update(data={})), "no copy of"),
        (lambda run: edit(run, lambda record: record.update(weights="../other.npz")), "not one of its files"),
        (link_out, "leads out of the folder"),
        (store_objects, "damaged"),
    ],
)
def test_damage_is_explained(run, damage, message):
    damage(run)
    with pytest.raises(pinnc.PinncError, match=message):
        pinnc.open_run(run)


def test_what_is_not_a_run_is_left_untouched(control, tmp_path):
    (tmp_path / "run.json").write_text("mine")
    for path, message in [(".", "not a run folder"), ("run.json", "not a run folder"), ("run.json/a", "cannot write")]:
        with pytest.raises(pinnc.PinncError, match=message):
            control.save(tmp_path / path)
    assert contents(tmp_path) == {tmp_path / "run.json": b"mine"}


def test_a_later_format_is_not_overwritten(control, run):
    (run / "pinnc-format").write_text("3\n")
    before = contents(run)
    with pytest.raises(pinnc.PinncError, match="format 3"):
        control.save(run)
    assert contents(run) == before


def test_a_new_result_replaces_only_the_files_of_the_old(run):
    (run / "data/notes.csv").write_text("mine")
    made(HEAT, {}).save(run)
    assert pinnc.open_run(run).functions == ("u",)
    assert [path.name for path in run.glob("data/*")] == ["notes.csv"]
    assert len(list(run.glob("weights/*"))) == 1


def test_one_writer_at_a_time(control, run):
    with Folder(run).claimed(), pytest.raises(pinnc.PinncError, match="another solve"):
        control.save(run)
    control.save(run)


def test_a_disk_that_fills_at_any_write_leaves_a_whole_solution(control, run, monkeypatch):
    heat, seen = made(HEAT, {}), []
    for allowed in itertools.count():
        room = iter(range(allowed))

        def fsync(descriptor, room=room):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            heat.save(run)
            break
        except pinnc.PinncError as fault:
            assert "No space left" in str(fault)
        seen.append(pinnc.open_run(run).functions)
    assert (set(seen), pinnc.open_run(run).functions) == ({control.functions}, heat.functions)


def test_a_checkpoint_opens_but_never_replaces_a_result(control, run, tmp_path):
    heat = made(HEAT, {})
    for path in (run, tmp_path / "new"):
        with Folder(path).claimed() as folder:
            recording(heat, folder).checkpoint(heat.approximation, HISTORY[-1])
            with pytest.raises(pinnc.Interrupted):
                recording(heat, folder).finish(heat.approximation, heat.verdict, interrupted=True)
        assert resumed(folder, heat.statement, heat.problem, Settings()).functions == heat.functions
    assert pinnc.open_run(run).functions == control.functions
    assert (run / "problem.pinn").read_text() == CONTROL
    assert pinnc.open_run(tmp_path / "new").functions == heat.functions


def test_a_checkpoint_that_fails_is_reported_once(control, run, caplog):
    with Folder(run).claimed() as folder:
        record = recording(control, folder)
        (run / "checkpoint.json").mkdir()
        for _ in range(2):
            record.checkpoint(control.approximation, HISTORY[-1])
    assert caplog.text.count("no checkpoint was saved") == 1


def test_a_resumed_history_goes_on(control):
    record = recording(control, None, control)
    record.report(Progress(2, 1.0, "more", {}))
    solution = record.finish(control.approximation, control.verdict, interrupted=False)
    assert solution.history == (*HISTORY, Progress(7, 1.5, "more", {}))


def test_resuming_needs_the_same_problem(run, tmp_path):
    def resume(text=CONTROL, beta="1/4", limit=0.5, formulation="optimality"):
        (tmp_path / "limit.csv").write_text(f"x,limit\n0,1\n1,{limit}\n")
        problem = pinnc.parse(text, set={"beta": beta}, folder=run)
        return resumed(Folder(run), problem.statement, problem.lowered, Settings(Choice(formulation)))

    assert resume(f"# a comment\n{CONTROL}solver {{\ntol = 1e-6\n}}").history == HISTORY
    changes = {
        "statements": {"text": CONTROL.replace("y - 1", "y - 2")},
        "--set beta=0.25": {"beta": 0.5},
        "data files": {"limit": 0.6},
        "formulation": {"formulation": "penalty"},
    }
    for cause, change in changes.items():
        with pytest.raises(pinnc.PinncError, match=f"has changed: .*{cause}"):
            resume(**change)


def test_a_start_gives_the_functions_that_both_problems_have(control):
    def problem(x, y):
        return pinnc.parse(f"domain {x} in [0, 1]\nfield {y}\n{y}'' = 1\n{y} = 0 on boundary").lowered

    assert list(starting_point(control, problem("x", "y")).functions) == ["y"]
    for other, message in [(problem("s", "y"), "other coordinates"), (problem("x", "w"), "none of")]:
        with pytest.raises(pinnc.PinncError, match=message):
            starting_point(control, other)

"""Nothing of the user's is replaced, and no good result is lost."""

import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import pinnc
from pinnc.results.folder import Folder
from pinnc.results.ledger import LEDGER
from pinnc.results.recording import Recording, resumed
from pinnc.verdict import Verdict
from tests.cli.invoking import invoke
from tests.results.made import HISTORY, made

ROD = "domain x in [0, 1]\nparam k = 1\nfield u\nu'' = k\nu = 0 on boundary\n"


def judged(solution, converged, estimate, tol=1e-3):
    plan = replace(solution.plan, settings=replace(solution.plan.settings, tol=tol))
    return replace(solution, plan=plan, verdict=Verdict(converged, estimate, {}, "", "", 5, 0.5))


@pytest.fixture(scope="module")
def good():
    return judged(made(ROD, {"u": "x"}), True, 1e-4)


@pytest.fixture(scope="module")
def failed():
    return made(ROD, {"u": "5*x"})


@pytest.fixture
def run(good, tmp_path):
    good.save(tmp_path / "run")
    return tmp_path / "run"


def slope(path):
    return float(pinnc.open_run(path).eval("u", x=1))


def finish(solution, path, interrupted=False, earlier=None):
    with Folder(path).claimed() as folder:
        parts = solution.statement, solution.definitions, solution.problem, solution.plan
        record = Recording(*parts, folder, earlier, None)
        record.checkpoint(solution.approximation, HISTORY[-1])
        record.finish(solution.approximation, solution.verdict, interrupted)


@pytest.mark.parametrize("suffix", ["csv", "npz", "nc", "vtu", "py"])
def test_export_replaces_only_its_own_unchanged_file(good, suffix, tmp_path):
    (path := tmp_path / f"out.{suffix}").write_text("mine")
    for _ in range(2):
        before = path.read_bytes()
        with pytest.raises(pinnc.PinncError, match=r"did not write.*\n.*--force"):
            good.export(path)
        assert [one.read_bytes() for one in tmp_path.iterdir()] == [before]
        good.export(path, force=True)
        first = path.read_bytes()
        good.export(path, "2*u")
        assert before != first != path.read_bytes()
        path.write_bytes(path.read_bytes() + b"\n")


def test_output_is_known_after_a_move_but_a_copy_is_the_users(good, tmp_path):
    good.export(tmp_path / "a/out.csv")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    shutil.copy(moved / "out.csv", moved / "kept.csv")
    good.export(moved / "out.csv", "2*u")
    with pytest.raises(pinnc.PinncError, match="did not write"):
        good.export(moved / "kept.csv", "2*u")


def test_output_is_known_without_a_home_to_write_in(good, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    for expression in ("u", "2*u"):
        good.export(tmp_path / "out.csv", expression, grid=2)
    assert (tmp_path / "out.csv").read_text() == "x,2*u\n0.0,0.0\n1.0,2.0\n"


def test_measurements_are_spared_though_pinnc_made_them(good, tmp_path):
    good.export(data := tmp_path / "fit.csv", grid=3)
    before = data.read_text()
    made(ROD.replace("param", "unknown") + 'observe u from "fit.csv"', {}, tmp_path).save(tmp_path / "fit.run")
    result = invoke("export", tmp_path / "fit.run", data)
    assert (result.exit_code, data.read_text()) == (2, before) and "own data" in result.stderr
    assert invoke("export", tmp_path / "fit.run", data, "--force").exit_code == 0 and data.read_text() != before


def test_plot_writes_all_or_nothing(run, tmp_path):
    (out := tmp_path / "figures").mkdir()
    (out / "u.png").write_text("mine")
    assert invoke("plot", run, "u", "2*u", "--out", out).exit_code == 2
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    assert invoke("plot", run, "u", "--out", out, "--force").exit_code == 0
    assert (out / "u.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["problem.pinn", "summary.json", "history.csv", "u.png"])
def test_a_solve_leaves_what_the_user_changed(failed, run, name, caplog):
    (run / name).write_text("mine")
    finish(failed, run)
    assert (run / name).read_text() == "mine" and slope(run) == 5
    assert caplog.text.count("is not up to date") == caplog.text.count(f"{name} is not up to date") == 1
    if name != "u.png":
        failed.save(run, force=True)
        assert (run / name).read_text() != "mine"


def test_a_source_that_was_edited_in_the_run_stays_the_users(good, run):
    (run / "problem.pinn").write_text(text := f"# my notes\n{ROD}")
    made(text, {}).save(run)
    good.save(run)
    assert (run / "problem.pinn").read_text() == text


def test_locked_files_cost_nothing(failed, run, monkeypatch, caplog):
    def rename(source, target, rename=os.replace):
        if Path(target).parent == run and Path(target).name in ("history.csv", "summary.json", "u.png"):
            raise PermissionError(errno.EACCES, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", rename)
    finish(failed, run)
    assert slope(run) == 5 and caplog.text.count("cannot be written") == 3


def test_failed_solves_keep_the_converged_one_and_say_where(good, failed, run, caplog):
    good.plot(kind="field").save(run / "pictures")
    with pytest.raises(pinnc.Interrupted):
        finish(failed, run, interrupted=True)
    assert slope(run) == 1
    for _ in range(2):
        caplog.clear()
        finish(failed, run, earlier=failed)
        assert f"converged result is kept in {run / 'earlier-1'}" in caplog.text
    assert [path.name for path in run.glob("earlier*")] == ["earlier-1"]
    kept = (run / "earlier-1").rename(run.parent / "kept")
    assert (slope(run), slope(kept)) == (5, 1)
    assert json.loads((kept / "summary.json").read_text())["status"] == "converged"
    assert (kept / "pictures/u.png").exists() and not (run / "pictures/u.png").exists()


@pytest.mark.parametrize("beside_a_result", [False, True])
@pytest.mark.parametrize("write", [finish, pinnc.Solution.save])
def test_a_new_solve_keeps_the_checkpoint_of_a_stopped_one(good, beside_a_result, write, tmp_path, caplog):
    if beside_a_result:
        good.save(tmp_path)
    with pytest.raises(pinnc.Interrupted):
        finish(stopped := made(f"{ROD}# stopped", {"u": "3*x"}, k=2), tmp_path, interrupted=True)
    write(good, tmp_path)
    [kept] = tmp_path.glob("earlier*")
    assert caplog.text.count(f"the checkpoint of an unfinished solve is kept in {kept}") == 1
    assert (slope(tmp_path), slope(kept)) == (1, 3) and not (tmp_path / "checkpoint.json").exists()
    assert (kept / "problem.pinn").read_text().endswith("# stopped")
    assert (kept / "summary.json").read_text() == stopped.json
    assert resumed(Folder(kept), stopped.statement, stopped.problem, stopped.plan.settings).eval("u", x=1) == 3


def test_a_checkpoint_that_cannot_be_copied_is_not_replaced(good, failed, tmp_path, monkeypatch):
    def rename(source, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(pinnc.Interrupted):
        finish(failed, tmp_path, interrupted=True)
    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(pinnc.PinncError, match="No space left"):
        finish(good, tmp_path)
    assert slope(tmp_path) == 5


@pytest.mark.parametrize(
    ("old", "new", "k", "kept"),
    [
        ((True, 1e-4), (True, 9e-4), {}, False),
        ((True, 1e-4), (True, 1e-4), {"k": 2}, True),
        ((True, 1e-4), (True, 0.05, 0.1), {}, True),
        ((True, 1e-4), (False, 1e-5, 0), {}, True),
        ((False, 1e-9, 0), (True, 1e-4), {}, True),
        ((False, 1e-2), (False, 5e-3), {}, False),
        ((False, float("inf")), (True, 1e-4), {}, False),
        ((False, float("inf")), (True, 1e-4), {"k": 2}, True),
    ],
)
def test_only_a_result_that_is_matched_is_dropped(good, old, new, k, kept, tmp_path):
    judged(good, *old).save(tmp_path)
    judged(made(ROD, {"u": "1.001*x"}, **k), *new).save(tmp_path)
    assert [slope(path) for path in (tmp_path, *tmp_path.glob("earlier*"))] == [1.001, 1][: 1 + kept]


def test_another_solution_of_the_same_problem_keeps_the_first(good, run):
    judged(made(ROD, {"u": "-x"}), True, 1e-4).save(run)
    assert (slope(run), slope(run / "earlier-1")) == (-1, 1)


@pytest.mark.parametrize(("steps", "kept"), [(0, True), (5, False)])
def test_without_estimates_the_longer_solve_is_kept(failed, steps, kept, tmp_path):
    failed.save(tmp_path)
    replace(failed, verdict=replace(failed.verdict, steps=steps)).save(tmp_path)
    assert (tmp_path / "earlier-1").exists() == kept


def test_a_run_without_a_ledger_is_known_by_its_record(good, failed, tmp_path, caplog):
    run = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "run")
    (picture := good.plot(kind="field")["u"]).savefig(run / "y.png", dpi=140)  # as the release of that format drew
    picture.savefig(run / "mine.png")
    assert not (run / LEDGER).exists()
    failed.save(run)
    assert "not up to date" not in caplog.text and (run / "problem.pinn").read_text() == ROD
    assert [path.name for path in run.glob("*.png")] == ["mine.png"]
    assert pinnc.open_run(run / "earlier-1").verdict.converged and (run / "earlier-1/y.png").exists()


def test_fmt_keeps_its_file_when_the_disk_is_full(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (file := tmp_path / "a.pinn").write_text("field   u\n")
    monkeypatch.setattr(os, "fsync", fsync)
    assert invoke("fmt", file).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["field   u\n"]

"""A solution in pieces is used as one function."""

import runpy

import numpy as np
import pytest

import pinnc

# The solution is linear on each side of the slanted line.
SLANT = """
domain (x, y) in box((0, 0), (1, 1))
field u
let h = y - x/2 - 0.2
let K = if(h > 0, 4, 1)
div(K*grad(u)) = 0
u = h/K on boundary
"""


def test_pieces_are_saved_evaluated_exported_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr("pinnc.results.solution.illustrate", lambda *_: None)
    solved = pinnc.parse(SLANT).solve(out=tmp_path / "run")
    assert solved.verdict.converged and list(solved.verdict.estimates) == ["u"] and solved.definitions.pieces
    opened = pinnc.open_run(tmp_path / "run")
    x, y = np.meshgrid(*[np.linspace(0, 1, 11)] * 2)
    height = y - x / 2 - 0.2
    assert opened.functions == ("u",)
    assert opened.eval("u", x=x, y=y) == pytest.approx(np.where(height > 0, height / 4, height), abs=1e-4)
    assert opened.eval("int(u_y)") == pytest.approx(0.45 + 0.55 / 4, rel=1e-4)
    opened.export(tmp_path / "alone.py")
    assert runpy.run_path(str(tmp_path / "alone.py"))["u"](x, y) == pytest.approx(opened.eval("u", x=x, y=y), abs=1e-9)
    # Such a tolerance would not split the function of a new run.
    resumed = pinnc.parse(SLANT).solve(out=tmp_path / "run", resume=True, tol=1e-9, time=0.1)
    assert resumed.definitions.pieces == solved.definitions.pieces

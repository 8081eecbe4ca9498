"""What is shown of a verdict: digits, bounds, and the banner of an unconverged run."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pinnc
from pinnc.results.summaries import stated
from pinnc.verdict import Verdict
from tests.cli.invoking import invoke
from tests.results.made import HEAT, made

TILTED = """
domain x in [0, 1]
field u
unknown a = 3e-10
u'' = a
u = 0 on boundary
u' = 0 at x = 0
report lift = int(u) + u(x = 1)
report force = (u(x = 1), 7)
"""


def verdict(estimate=math.inf, **numbers):
    return Verdict(estimate < 1e-3, estimate, {}, "", "", 5, 0.5, **numbers)


@given(st.floats(1e-30, 1e30), st.floats(1e-13, 0.5))
def test_the_last_digit_is_the_first_in_doubt(value, estimate):
    text = stated(verdict(estimate), "a", value).removeprefix("a = ")
    digits = len(text.partition("e")[0].replace(".", "").lstrip("0"))
    assert abs(float(text) - value) <= estimate * value
    assert digits <= 2 - math.log10(estimate) + 1e-9


def test_numbers_as_they_are_printed():
    assert stated(verdict(1e-4), "tip", 328.49999) == "tip = 328.50"
    assert stated(verdict(), "tip", 328.4567) == "tip = 328"
    assert stated(verdict(1e-9, standard_errors={"h": 0.27}), "h", 40.123456) == "h = 40.12 +/- 0.27"
    assert stated(verdict(1e-4, zero_within={"lift": 2.1e-9}), "lift", 0.0) == "|lift| < 3e-09"


def test_a_number_that_vanishes_is_a_bound_everywhere(tmp_path, caplog):
    bounds = {"a": 1e-9, "lift": 3e-9, "force[1]": 2e-9, "cost": 5e-12}
    reports = {"lift": 0.0, "force[1]": 0.0, "force[2]": 7.0}
    judged = verdict(1e-4, cost=0.0, unknowns={"a": 0.0}, reports=reports, zero_within=bounds)
    replace(made(TILTED, {"u": "1e-9*x"}), verdict=judged).save(tmp_path / "run")
    solution = pinnc.open_run(tmp_path / "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["zero_within"] == bounds
    assert solution.summary["zero_within"] == bounds
    lines = ["|a| < 1e-09", "|lift| < 3e-09", "|force[1]| < 2e-09", "force[2] = 7.0000", "|cost| < 5e-12"]
    assert solution.text.splitlines()[1:] == [f"  {line}" for line in lines]
    assert solution.eval("(a, 2*lift, force[1], force[2])").tolist() == [0, 0, 0, 7]
    assert "|lift| < 3e-09" in caplog.text
    (tmp_path / "points.csv").write_text("x\n1\n")
    printed = invoke("eval", tmp_path / "run", "--points", tmp_path / "points.csv", "lift", "force").stdout
    assert printed == "x,lift,force[1],force[2]\n1,0.0,0.0,7.0\n"


def test_no_figure_is_shown_without_an_estimate():
    solution = replace(made(HEAT, {}), verdict=verdict())
    assert repr(solution) == "<Solution of <text>: not converged, no error estimate>"
    assert solution.text == "not converged after 0.5 s and 5 steps: no error estimate\n"


@pytest.mark.parametrize("converged", [False, True])
def test_only_pictures_of_an_unconverged_run_have_a_banner(converged, tmp_path):
    solution = made(f"{HEAT}exact u = x", {"u": "x*t"})
    solution = replace(solution, verdict=replace(solution.verdict, converged=converged, errors={"u": 0.5}))
    pictures = solution.plot()
    assert len(pictures) == 5
    assert {"NOT CONVERGED" in picture.get_suptitle() for picture in pictures.values()} == {not converged}
    (tmp_path / "u.png").write_bytes(pictures["u"].rendered())
    top = np.asarray(Image.open(tmp_path / "u.png").convert("RGB"))[:40]
    assert ((top == (0xB2, 0x18, 0x2B)).all(axis=-1).sum() > 2000) == (not converged)

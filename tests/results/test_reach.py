"""Solutions that cover only a part of the time, put together by hand."""

import json
import math
import runpy
from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.networks.patches import Patchwork
from pinnc.results.folder import Folder
from pinnc.results.patchworks import tiling_of
from pinnc.results.recording import Recording, starting_point
from pinnc.verdict import Progress
from tests.cli.invoking import invoke
from tests.results.made import HEAT, patched

UP_TO = "the solve got only up to t = 0.5"


def between(solution, first, last):
    tiling, axis = tiling_of(solution.approximation), solution.problem.domain.space
    kept = (first <= tiling.lower[:, axis]) & (tiling.upper[:, axis] <= last)
    part, functions = tiling.only(kept), solution.approximation.functions
    functions = {
        n: replace(f, patches=Patchwork(part, f.patches.frequencies, f.patches.weights[kept]))
        for n, f in functions.items()
    }
    return replace(solution, approximation=replace(solution.approximation, functions=functions))


@pytest.fixture(scope="module")
def whole():
    return patched(HEAT + "report last = u(x = 1, t = 1)", {"u": "cos(x)*exp(-t)"})


@pytest.fixture(scope="module")
def half(whole):
    return between(replace(whole, verdict=replace(whole.verdict, reports={"last": math.nan})), 0, 0.5)


def test_the_summary_says_how_far_the_solve_got(whole, half, tmp_path):
    half.save(tmp_path)
    opened, saved = pinnc.open_run(tmp_path), json.loads((tmp_path / "summary.json").read_text())
    assert (saved["reached"], saved["reports"], whole.summary["reached"]) == (0.5, {"last": None}, None)
    assert opened.summary == saved
    assert opened.text.splitlines()[1:] == [f"  {UP_TO}", "  last = not known"]
    assert max(t for _, t in half.snapshot().probes.points) < 0.5


@pytest.mark.parametrize(
    ("expression", "t", "value"),
    [
        ("u", 0.5, math.exp(-0.5)),
        ("u(t = t/2)", 1, math.exp(-0.5)),
        ("u(t = k/4) + t", 1, math.exp(-0.25) + 1),
        ("if(t < 0.3, u, 7)", 1, 7),
        ("int(u(t = s), s, 0, t)", 0.5, 1 - math.exp(-0.5)),
        ("int(u where t < 0.5)", 1, math.sin(2) * (1 - math.exp(-0.5))),
        ("int(u at t = 0.5)", 1, math.sin(2) * math.exp(-0.5)),
        ("int(x*t)", 1, 1),
    ],
)
def test_what_reads_only_the_times_reached_has_its_value(half, expression, t, value):
    assert_allclose(half.eval(expression, x=0, t=t), value, rtol=1e-6)


@pytest.mark.parametrize(
    ("expression", "t"),
    [
        ("u", 0.50001),
        ("if(u_x > 0, 1, 0)", 0.6),
        ("u(t = 0.9)", 0),
        ("if(t < 0.75, u(t = t + 0.25), 0)", 0.3),
        ("last", 0),
        ("int(u)", 0),
        ("int(u, t)", 0),
        ("int(u(t = s), s, 0, t)", 0.50001),
        ("int(u where t < 0.50001)", 0),
        ("int(u on boundary)", 0),
    ],
)
def test_eval_refuses_what_reads_further(half, expression, t):
    with pytest.raises(pinnc.PinncError, match=f"(?s){UP_TO}.*--resume"):
        half.eval(expression, x=0, t=[0, t])


def test_the_command_names_the_row(half, tmp_path):
    half.save(tmp_path / "run")
    (tmp_path / "points.csv").write_text("x,t\n0,0.5\n0,0.6\n")
    result = invoke("eval", tmp_path / "run", "--points", tmp_path / "points.csv")
    assert result.exit_code != 0
    assert "row 3" in result.stderr
    assert UP_TO in result.stderr


def test_a_backward_solve_covers_the_end(whole):
    late = between(whole, 0.75, 1)
    assert late.summary["reached"] == 0.75
    assert_allclose(late.eval("u", x=0, t=0.75), math.exp(-0.75), rtol=1e-6)
    with pytest.raises(pinnc.PinncError, match=r"back to t = 0\.75"):
        late.eval("u", x=0, t=0.7)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("time", "box"), [(1 / 3, 0.1), (1.7e9 + 1 / 3, 1.0), (1e-9 / 3, 1e-10), (1 - 1e-13, 1e-14)])
def test_the_printed_time_can_be_asked_for(half, time, box, way):
    reach = replace(half.reach, time=time, way=way, slack=1e-6 * box + 4 * math.ulp(time))
    printed = float(str(reach).rpartition(" ")[2])
    assert reach.covers(printed)
    assert abs(printed - time) <= 0.01 * box + 1e-9 * time


def test_functions_and_their_slopes_are_nan_beyond(half, tmp_path):
    half.export(tmp_path / "heat.py", "u")
    expected = [math.exp(-0.5), np.nan]
    assert_allclose(runpy.run_path(str(tmp_path / "heat.py"))["u"](0, [0.5, 0.51]), expected, rtol=1e-6)
    assert_allclose(half.function("u")(0, np.array([0.5, 0.51])), expected, rtol=1e-6)
    assert np.isnan(jax.grad(half.function("u"))(0.0, 0.51))


def test_grids_and_pictures_cover_the_times_reached(half, tmp_path, caplog):
    half.export(tmp_path / "heat.npz", grid=5)
    saved = np.load(tmp_path / "heat.npz")
    assert_allclose(saved["u"], np.cos(saved["x"])[:, None] * np.exp(-np.linspace(0, 0.5, 5)), atol=1e-6)
    assert UP_TO in caplog.text
    picture = half.plot("u", kind="field")["u"]
    assert (picture.axes[0].get_xlim(), picture.get_suptitle()) == ((0, 0.5), f"NOT CONVERGED: {UP_TO}")
    with pytest.raises(pinnc.PinncError, match=UP_TO):
        half.plot("u", at={"t": 0.6})


@pytest.mark.parametrize("span", [(0, 0.5), (0.5, 1), (0.25, 0.75)])
def test_as_a_start_it_keeps_its_last_values(whole, span):
    start = starting_point(between(whole, *span), whole.problem).ordered(whole.system.numbers)
    at = np.random.default_rng(0).random((200, 2)) * [2, 1]
    values = evaluate(whole.system.outputs["u"].term, unweighted(whole.problem.domain, at), start)
    assert_allclose(values, np.cos(at[:, 0]) * np.exp(-np.clip(at[:, 1], *span)), atol=1e-5)


def test_a_checkpoint_may_be_partial(half, tmp_path):
    with Folder(tmp_path).claimed() as folder:
        recording = Recording(half.statement, half.definitions, half.problem, half.plan, folder, None, None)
        recording.checkpoint(half.approximation, Progress(1, 1.0, "windows", {}))
    assert json.loads((tmp_path / "summary.json").read_text())["reached"] == 0.5
    assert pinnc.open_run(tmp_path).summary["reached"] == 0.5


def test_a_result_that_got_further_is_kept(whole, half, tmp_path):
    between(whole, 0, 0.75).save(tmp_path)
    half.save(tmp_path)
    assert pinnc.open_run(tmp_path / "earlier-1").summary["reached"] == 0.75

"""What the pictures show, against closed forms; and that drawing costs no solution."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.quiver import Quiver
from PIL import Image

import pinnc
from pinnc.geometry import Boundary, Focus, Slice
from pinnc.results import pictures
from pinnc.results.folder import Folder
from pinnc.results.pictures import canvas, fields
from pinnc.results.recording import Recording
from pinnc.spec import Layer, Stage
from tests.cli.invoking import invoke
from tests.results.made import HEAT, made

DISK = "domain (x, y) in disk((0, 0), 1)\nfield u\nlap(u) = 1\nu = 0 on boundary\n"


@pytest.fixture(scope="module")
def heat():
    return made(f"{HEAT}exact u = x*t + 0.001*x", {"u": "x*t"})


def colours(picture, *points):
    """What is drawn at points of the first panel, as fractions of red, green and blue."""
    picture.savefig(stream := io.BytesIO(), format="png", dpi=picture.dpi)
    across, up = picture.axes[0].transData.transform(points).astype(int).T
    return np.array(Image.open(stream))[-up, across, :3] / 255


def titles(picture):
    return [panel.get_title() for panel in picture.axes if panel.get_title()]


def with_layers(solution, *foci):
    layers = tuple(Layer("here", focus, 0.0) for focus in foci)
    return replace(solution, plan=replace(solution.plan, stages=(Stage({}, foci, layers),)))


def test_every_kind_that_applies_is_drawn(heat):
    before, drawn = dict(matplotlib.rcParams.copy().items()), heat.plot()
    assert list(drawn) == ["convergence", "u", "u_snapshots", "u_error", "points"]
    assert dict(matplotlib.rcParams.copy().items()) == before
    assert (drawn["u"].axes[0].get_xlabel(), drawn["u"].axes[0].get_ylabel()) == ("t", "x")
    assert drawn["u_error"].axes[1].get_ylim() == pytest.approx((-0.002, 0))
    assert drawn["convergence"].axes[0].lines[0].get_xydata().tolist() == [[0.1, 1.0], [0.5, 0.5]]
    assert len(drawn["points"].axes[0].collections[0].get_offsets()) == 5
    for curve, t in zip(drawn["u_snapshots"].axes[0].lines, np.linspace(0, 1, 6), strict=True):
        assert curve.get_label() == f"t = {t:.4g}"
        assert curve.get_ydata() == pytest.approx(curve.get_xdata() * t)


def test_a_map_has_true_colours_an_empty_hole_and_arrows():
    text = "domain (a, b) in [0, 1]^2 - disk((0.5, 0.5), 0.2)\nfield v[2]\nlap(v) = 0\nv = 0 on boundary"
    drawn = made(text, {"v[1]": "a", "v[2]": "-b"}).plot("v", "v[1]")
    found = colours(drawn["v_1"], (0.5, 0.68), (0.5, 0.72), (0.9, 0.2))
    assert found == pytest.approx(np.r_[[(1, 1, 1)], matplotlib.colormaps["viridis"]([0.5, 0.9])[:, :3]], abs=0.04)
    assert titles(drawn["v"]) == ["|v|", "v[1]", "v[2]"]
    (arrows,) = (one for one in drawn["v"].axes[0].collections if isinstance(one, Quiver))
    assert np.c_[arrows.U, -arrows.V] == pytest.approx(arrows.XY)
    assert np.hypot(*(arrows.XY - 0.5).T).min() >= 0.2


def test_slices_in_three_dimensions():
    solution = made("domain (x, y, z) in [0, 2]^3\nfield u\nlap(u) = 0\nu = 0 on boundary", {"u": "x + 2*y + 4*z"})
    assert titles(solution.plot(kind="sections")["u_sections"]) == ["z = 1", "y = 1", "x = 1"]
    (curve,) = solution.plot(kind="field", along="y", at={"z": 0.5})["u"].axes[0].lines
    assert curve.get_ydata() == pytest.approx(3 + 2 * curve.get_xdata())


def test_a_control_is_drawn_where_it_acts():
    text = "domain (x, y) in [0, 1]^2\nfield z\ncontrol u {0}\nminimize int(z^2) + int(u^2 {0})\n"
    patch = made(text.format("where x < 0.5") + "-lap(z) = u\nz = 0 on boundary", {"p": "1 + y"}).plot("u")["u"]
    assert patch.axes[1].get_ylim() == pytest.approx((-1, -0.5))
    assert (colours(patch, (0.45, 0.5), (0.55, 0.5)) == 1).all(axis=1).tolist() == [False, True]
    wall = made(text.format("on boundary") + "lap(z) = 1\nz = u on boundary", {"p": "x*y"}).plot("u")["u"]
    assert (colours(wall, (0.01, 0.5), (0.5, 0.5)) == 1).all(axis=1).tolist() == [False, True]


def test_zooms_on_planned_layers_and_on_a_front():
    wall = with_layers(made(HEAT, {"u": "exp(-x/1e-5)"}), Focus(Slice(0, 0.0), 1e-5), Focus(Slice(0, 2.0), 1e-5))
    (panel,) = wall.plot(kind="layers")["u_layers"].axes  # the function has no layer at the other wall
    assert panel.get_xlim() == pytest.approx((0, 1e-4))
    rim = with_layers(made(DISK, {"u": "exp((sqrt(x^2 + y^2) - 1)/1e-3)"}), Focus(Boundary(), 1e-3))
    distance, values = rim.plot(kind="layers")["u_layers"].axes[0].lines[0].get_xydata()[401:].T
    assert values == pytest.approx(np.exp(-distance / 1e-3))
    front = made(HEAT, {"u": "tanh((x - 0.7)/0.004)"}).plot(kind="layers")["u_layers"]
    assert front.axes[0].get_xlim() == pytest.approx((0.66, 0.74), abs=1e-3)


@pytest.mark.parametrize("gauges", [2, 12])
def test_data_against_the_fit(gauges, tmp_path):
    x, t = np.resize(np.linspace(0.5, 1.5, gauges), 12), np.linspace(0, 1, 12)
    np.savetxt(tmp_path / "d.csv", np.c_[x, t, x * t + 0.1], delimiter=",", header="x,t,u", comments="")
    solution = made(
        f'{HEAT}unknown c = 1\nu_x = c at x = 1\nobserve u from "d.csv"\nexact u from "d.csv"', {"u": "x*t"}, tmp_path
    )
    drawn = solution.plot(kind=["data", "error"])
    assert titles(drawn["u_data"])[-1] == "root mean square 0.1"
    assert len(drawn["u_data"].axes[0].lines) == (2 if gauges == 2 else 0)
    assert drawn["u_error"].axes[1].get_ylim() == pytest.approx((-0.1, 0.1))


@pytest.mark.parametrize("text", [HEAT, DISK.replace("lap(u) = 1", "time t in [0, 1]\nu_t = lap(u)\nu = 0 at t = 0")])
def test_an_animation_moves(text, monkeypatch):
    monkeypatch.setattr(fields, "FRAMES", 3)
    picture = made(text, {"u": "x*t"}).plot(kind="animation")["u_animation"]
    assert Image.open(io.BytesIO(picture.rendered())).n_frames == 3
    assert titles(picture) == ["t = 1"]


def test_text_stays_text(heat):
    label = r"$\bad{$ <b> 温"
    drawn = replace(heat, history=(replace(heat.history[0], losses={label: 1.0}),)).plot(kind="convergence")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert label in ElementTree.fromstring(drawn["convergence"].rendered("svg")).itertext()
    assert "data:image/png;base64,iVBOR" in drawn._repr_html_()


@pytest.mark.parametrize("expression", ["log(x - 1)*t", "sqrt(-1 - u)", "u - x*t", "(u, 2*u)"])
def test_awkward_values_are_drawn(heat, expression):
    (picture,) = heat.plot(expression, kind="field").values()
    assert picture.rendered().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("expressions", "options", "message"),
    [
        ((), {"kind": "eror"}, "did you mean `error`"),
        ((), {"kind": "data"}, "needs an `observe`"),
        ((), {"at": {"x": float("nan")}}, "not in the domain"),
        ((), {"along": "t", "at": {"t": 0}}, "not fixed"),
        (("int(u)",), {}, "varies along no coordinate"),
    ],
)
def test_refusals(heat, expressions, options, message):
    with pytest.raises(pinnc.PinncError, match=message):
        heat.plot(*expressions, **options)


def test_the_command_prints_its_files(heat, tmp_path):
    heat.save(run := tmp_path / "run")
    assert invoke("plot", run, "u/2", "--at", "t=0.5", "--format", "pdf").stdout == f"{run}/pictures/u_2.pdf\n"
    assert (run / "pictures/u_2.pdf").read_bytes().startswith(b"%PDF")
    for words in (["--at", "t=soon"], ["--knd"], ["--kind", "convergence", "--out", run / "run.json"]):
        assert invoke("plot", run, *words).exit_code == 2


def finish(solution, path):
    with Folder(path).claimed() as folder:
        record = Recording(
            solution.statement, solution.definitions, solution.problem, solution.plan, folder, None, None
        )
        record.report(solution.history[0])
        record.finish(solution.approximation, solution.verdict, interrupted=False)
    return sorted(one.name for one in path.glob("*.png"))


def test_a_solve_leaves_pictures_while_it_has_time(tmp_path, monkeypatch, caplog):
    solution = made("time t in [0, 1]\nfield a, A\na' = A\nA' = a\na = 0 at t = 0\nA = 1 at t = 0", {})
    monkeypatch.setattr(pictures, "SECONDS", 1e9)
    assert finish(solution, tmp_path / "all") == ["A_2.png", "a.png", "convergence.png"]
    monkeypatch.setattr(pictures, "SECONDS", 0)
    assert finish(solution, tmp_path / "some") == ["a.png", "convergence.png"]
    assert caplog.text.count("1 of 2 functions") == 1
    monkeypatch.setattr(pictures, "MOST_FUNCTIONS", 1)
    assert finish(solution, tmp_path / "few") == ["a.png", "convergence.png"]
    assert caplog.text.count("1 of 2 functions") == 2


def test_a_failure_to_draw_keeps_the_solution(heat, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(canvas.Picture, "draw", lambda *_, **__: 1 / 0)
    assert finish(heat, tmp_path) == []
    assert "the solution is saved" in caplog.text
    assert pinnc.open_run(tmp_path).eval("u", x=1, t=0.5) == pytest.approx(0.5)

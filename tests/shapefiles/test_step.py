"""STEP files, made with Netgen's modeller, against closed forms."""

import math
import re
import sys

import numpy as np
import pytest
from netgen import occ

from pinnc.geometry import Boundary, Domain, Slice, Whole
from pinnc.shapefiles import step, steptext
from tests.shapefiles.reading import area, corners_of, measured, read, refusal


@pytest.fixture
def written(tmp_path):
    def write(shape):
        shape.WriteStep(str(tmp_path / "made.step"))
        return (tmp_path / "made.step").read_text(encoding="utf-8")

    return write


@pytest.fixture
def block(written):
    return written(occ.Box((0, 0, 0), (1, 2, 3)))


def in_inches(text):
    inch = "#9001 = ( LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.CENTI.,.METRE.) );\n"
    inch += "#9002 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(2.54),#9001);\n"
    inch += "#9003 = DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);\n"
    unit = "CONVERSION_BASED_UNIT('INCH',#9002) LENGTH_UNIT() NAMED_UNIT(#9003)"
    return text.replace("LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.)", unit).replace(
        "DATA;\n", f"DATA;\n{inch}"
    )


def test_curves_follow_the_true_surface_to_within_their_error(written, tmp_path):
    """A rod of radius 0.01, in metres, with one end rounded and a ball hollowed out."""
    rod = occ.Cylinder((0, 0, 0), occ.Z, r=0.01, h=0.03)
    rod = rod.MakeFillet([rod.edges.Max(occ.Z)], 0.004) - occ.Sphere((0, 0, 0.012), 0.005)
    rod.faces.Min(occ.Z).name = "foot"
    mesh = read(tmp_path, "rod.STP", written(rod).replace(".MILLI.", "$")).whole
    domain = Domain(mesh)
    corner = 2 * math.pi * (0.004**2 * 0.008 - math.pi * 0.004**2 / 4 * (0.006 + 4 * 0.004 / (3 * math.pi)))
    assert measured(mesh)[0] == pytest.approx(math.pi * (0.01**2 * 0.03 - 4 / 3 * 0.005**3) - corner, rel=1e-5)
    assert domain.measure(domain.boundaries["foot"]) == pytest.approx(math.pi * 0.01**2, rel=1e-4)
    assert domain.on_boundary(Slice(2, 0.03))
    assert set(mesh.boundary("foot").curves[..., 2].flat) == {0}
    x, y, z = mesh.on_curves(np.random.default_rng(0).dirichlet([1, 1, 1], 20)).T
    radial, axial = np.hypot(x, y) - 0.006, z - 0.026
    outer = np.hypot(radial.clip(0), axial.clip(0)) + np.maximum(radial, axial).clip(max=0) - 0.004
    miss = abs(np.array([outer, z, np.sqrt(x**2 + y**2 + (z - 0.012) ** 2) - 0.005])).min(axis=0).max()
    assert 0 < miss / mesh.size <= mesh.error < 1e-5
    assert len(mesh.facets) < 1000


def test_slanted_faces_are_plane_and_a_cone_keeps_its_tip(written, tmp_path):
    tip = occ.Cone(occ.gp_Ax2((0, 0, -3), -occ.Z), 1, 0, 0.6, 2 * math.pi)
    drilled = occ.Box((-3, -3, -5), (3, 3, 0)) - occ.Cylinder((0, 0, -3), occ.Z, r=1, h=3) - tip
    drilled.faces.Max(occ.Z).name = "top"
    mesh = read(tmp_path, "drilled.step", written(drilled.Rotate(occ.Axis((0, 0, 0), occ.X), 30))).whole
    assert measured(mesh) == pytest.approx((180 - 3.2 * math.pi, 192 + math.pi * (5 + 1.36**0.5)), rel=1e-6)
    normal = np.array([0, -0.5, 0.75**0.5])
    top = mesh.boundary("top").curves.reshape(-1, 3)
    assert np.linalg.svd(top - top.mean(axis=0), compute_uv=False)[-1] < 1e-13
    assert np.linalg.norm(mesh.vertices + 3.6 * normal, axis=1).min() < 1e-9


def test_a_thin_tube_has_no_folded_facets(written, tmp_path):
    tube = occ.Cylinder((0, 0, 0), occ.Z, r=3, h=1) - occ.Cylinder((0, 0, 0), occ.Z, r=2.9, h=1)
    mesh = read(tmp_path, "tube.step", written(tube)).whole
    assert measured(mesh) == pytest.approx((0.59 * math.pi, (11.8 + 1.18) * math.pi), rel=1e-5)


def test_solids_are_bodies_that_share_their_common_faces(written, tmp_path):
    base, pin = occ.Box((0, 0, 0), (2, 2, 1)), occ.Cylinder((1, 1, 1), occ.Z, r=0.5, h=1)
    base.name, pin.name, pin.faces.Min(occ.Z).name, pin.faces.Max(occ.Z).name = "base", "pin é", "foot", "hot"
    text = written(occ.Compound([base, pin, occ.Box((1.75, 0, 0), (3, 1, 1))]))
    file = read(tmp_path, "three.step", in_inches(text))
    volumes = {name: measured(body)[0] for name, body in file.bodies.items()}
    assert volumes == pytest.approx({"base": 4, "pin é": math.pi / 4, "3": 1.25}, rel=1e-5)
    assert measured(file.whole) == pytest.approx((5 + math.pi / 4, 20 + math.pi), rel=1e-5)
    assert list(file.whole.boundaries) == ["hot"]
    assert set(file.whole.boundary("hot").vertices[:, 2]) == {2}
    assert corners_of(file.bodies["base"].boundary("foot")) == corners_of(file.bodies["pin é"].boundary("foot"))
    assert corners_of(file.bodies["pin é"].boundary("hot")) <= corners_of(file.whole)


def test_the_parts_of_an_assembly_are_placed_and_named(block, tmp_path):
    head, part = re.sub(r"Open CASCADE STEP translator[^']*", "brick", block).split("DATA;")
    entities = """PRODUCT('wall','wall','',(#8)); PRODUCT_DEFINITION_FORMATION('','',#1000);
        PRODUCT_DEFINITION('design','',#1001,#9); PRODUCT_DEFINITION_SHAPE('','',#1002);
        SHAPE_REPRESENTATION('',(#11,#1010,#1020),CONTEXT); SHAPE_DEFINITION_REPRESENTATION(#1003,#1004)"""
    lines = [f"#{number} = {one};" for number, one in enumerate(entities.split(";"), 1000)]
    for at, x in ((1010, 5.0), (1020, 6.0)):
        entities = f"""AXIS2_PLACEMENT_3D('',#{at + 1},#13,#14); CARTESIAN_POINT('',({x},0.,0.));
            NEXT_ASSEMBLY_USAGE_OCCURRENCE('{at}','','',#1002,#5,$); PRODUCT_DEFINITION_SHAPE('','',#{at + 2});
            ITEM_DEFINED_TRANSFORMATION('','',#11,#{at}); (REPRESENTATION_RELATIONSHIP('','',#10,#1004)
            REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION(#{at + 4}) SHAPE_REPRESENTATION_RELATIONSHIP());
            CONTEXT_DEPENDENT_SHAPE_REPRESENTATION(#{at + 5},#{at + 3})"""
        lines += [f"#{number} = {one};" for number, one in enumerate(entities.split(";"), at)]
    context = re.search(r"BREP_SHAPE_REPRESENTATION\(.*,(#\d+)\)", part)[1]
    assembly = "\n".join(lines).replace(",CONTEXT)", f",{context})")
    file = read(tmp_path, "wall.step", f"{head}DATA;\n{assembly}{part}")
    assert np.array(file.whole.hull).tolist() == [[5, 0, 0], [7, 2, 3]]
    assert (file.whole.curves, file.whole.error) == (None, 0)
    assert {name: measured(body) for name, body in file.bodies.items()} == {"brick": pytest.approx((12, 32))}


def test_faces_in_the_plane_make_a_plane_shape(written, tmp_path):
    disk = occ.WorkPlane().Circle(2, 1, 0.5).Face()
    plate = occ.WorkPlane().Rectangle(4, 2).Face() - disk
    plate.faces.name, plate.edges.Min(occ.X).name, disk.name = "plate", "left", "disk"
    file = read(tmp_path, "plate.step", written(occ.Compound([plate, disk.Reversed()])))
    assert measured(file.whole) == pytest.approx((8, 12))
    assert area(file.whole, "left") == 2
    assert measured(file.bodies["disk"]) == pytest.approx((math.pi / 4, math.pi), rel=1e-5)
    domain = Domain(file.bodies["plate"])
    assert domain.measure(Boundary()) == pytest.approx(12 + math.pi, rel=1e-5)
    assert domain.contains(Whole(), [[2.3, 1.3999], [2.3, 1.4001]]).tolist() == [False, True]


def test_loose_faces_are_a_solid_only_if_they_close(written, tmp_path):
    faces = list(occ.Box((0, 0, 0), (1, 2, 3)).faces)
    assert measured(read(tmp_path, "skin.step", written(occ.Compound(faces))).whole) == pytest.approx((6, 22))
    assert "4 open edges" in refusal(tmp_path, "skin.step", written(occ.Compound(faces[1:])))


CHANGES = {
    "is not a STEP file": lambda text: "solid part",
    "does not end": lambda text: text[:5000],
    "the entity #13, which is not there": lambda text: re.sub(r"#13 = .*", "", text),
    "refers to other files": lambda text: text.replace("DATA;", "DATA; #900 = document_file('b.step','','',#2,'',$);"),
    "unit of length": lambda text: in_inches(text).replace("2.54", "0."),
    "no solid or surface": lambda text: text.partition("DATA;")[0] + "DATA;\nENDSEC;\nEND-ISO-10303-21;\n",
    "not closed": lambda text: text.replace("CLOSED_SHELL('',(#17,", "CLOSED_SHELL('',("),
}


@pytest.mark.parametrize("message", CHANGES)
def test_it_is_refused_in_silence(message, block, tmp_path, capfd):
    capfd.readouterr()
    assert message in refusal(tmp_path, "block.step", CHANGES[message](block))
    assert capfd.readouterr() == ("", "")


def test_limits_are_stated(block, tmp_path, monkeypatch):
    monkeypatch.setattr(step, "SECONDS", 0)
    assert "could not be meshed in 0 s" in refusal(tmp_path, "slow.step", block)
    monkeypatch.setattr(steptext, "MAX_FACES", 5)
    assert "has 6 faces, and the limit is 5" in refusal(tmp_path, "many.step", block)


def test_without_netgen_the_message_has_the_command(block, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "netgen", None)
    assert 'pip install "pinnc[cad]"' in refusal(tmp_path, "no_extra.step", block)

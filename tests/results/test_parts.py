"""Functions that live on parts of the domain, each with a tiling of its own, against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pinnc
from pinnc.geometry import Ball, Box, Difference, Domain, Interface, Polygon, Where
from pinnc.geometry.transforms import mapped, rotation, within
from pinnc.results.bodies import bodies_of
from pinnc.results.definitions import Adjoint
from pinnc.results.records import decoded, encoded
from tests.results.made import made, patched
from tests.results.test_patches import exported

FIT = """
shape shaft = disk((0, 0), 1)
shape sleeve = box((-2, -2), (2, 2)) - shaft
domain (x, y) in box((-2, -2), (2, 2))
field A on shaft
field B on sleeve
lap(A) = 1
lap(B) = 0
5*dn(A) = dn(B) on interface(shaft, sleeve)
dn(A) = 4*(B - A) on interface(shaft, sleeve)
B = x on boundary
"""
FORMS = {"A": "5 - x^2 - y^2", "B": "x + y/2"}
X, Y = np.array([0.0, 0.6, 1.5]), np.array([0.5, 0.8, -2.0])  # in the shaft, on its rim, and on the boundary


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """As it is after a journey through a run folder."""
    patched(FIT, FORMS, degree=8, splits=1).save(folder := tmp_path_factory.mktemp("fit"))
    return pinnc.open_run(folder)


def test_each_function_keeps_its_own_boxes_in_every_output(fit, tmp_path):
    shaft, sleeve = (fit.approximation.functions[name].patches.tiling for name in "AB")
    assert abs(shaft.upper).max() == 1 and abs(sleeve.upper).max() == 2
    either, x, y = "if(inside(shaft), A, B)", X[::2], Y[::2]
    for found in (
        fit.eval(either, x=x, y=y),
        fit.function(either)(x, y),
        exported(fit, tmp_path, either)[either](x, y),
    ):
        assert_allclose(found, [4.75, 0.5], atol=1e-5)


def test_an_expression_lives_where_all_its_functions_do(fit):
    assert fit.eval("A - B", x=0.6, y=0.8) == pytest.approx(3, abs=1e-5)
    for expression, name in (("A", "A"), ("A + B", "[AB]"), ("if(y < 0, A, 0)", "A")):
        with pytest.raises(pinnc.PinncError, match=f"outside the region of `{name}`"):
            fit.eval(expression, x=X, y=Y)
    assert_array_equal(np.isnan(fit.quantity("B").where_defined(np.c_[X, Y]))[:, 0], [True, False, False])


def test_the_normal_of_an_interface_is_the_one_that_the_source_states(fit):
    assert_allclose(fit.eval("normal", x=X[1:], y=Y[1:]), [(0.6, 0.8), (0, -1)], atol=1e-9)
    assert_allclose(fit.eval("(dn(A), dn(B))", x=0.6, y=0.8), (-2, 1), atol=1e-4)
    with pytest.raises(pinnc.PinncError, match="not on the boundary or an interface"):
        fit.eval("dn(A)", x=0, y=0)


def test_an_integral_runs_over_the_body(fit):
    assert fit.eval("int(A)") == pytest.approx(4.5 * np.pi, rel=1e-6)


def test_the_pieces_of_a_split_field_are_not_listed():
    text = "domain (x, y) in [-2, 2]^2\nfield u\ndiv(if(inside(disk((0, 0), 1)), 5, 1)*grad(u)) = 1\nu = 0 on boundary"
    solution = made(text, {})
    assert len(solution.problem.functions) == 2 and solution.functions == ("u",)
    assert [body.name for body in solution.bodies] == ["disk((0, 0), 1)", ""]


def test_a_speck_is_a_body_and_what_lies_between_facets_is_none():
    square, speck, disk = Box((-2.0, -2.0), (2.0, 2.0)), Ball((1.5, 1.5), 1e-3), Ball((0.0, 0.0), 1.0)
    turned = mapped(mapped(disk, np.diag([1.0, 1 + 1e-13]), np.zeros(2)), rotation(0.03), np.zeros(2))
    shapes = {Difference(square, speck): "matrix", speck: "speck", disk: "core", turned: "the same"}
    assert [body.name for body in bodies_of(Domain(square), shapes)] == ["matrix & core", "matrix", "speck"]


def test_a_region_with_a_shape_from_a_file_survives_strict_json():
    mesh = Polygon(((0.0, 0.0), (1.0, 0.0), (0.0, 1.0))).mesh
    mesh = replace(mesh, boundaries={"inlet": np.array([2])}).mapped(2 * np.eye(2), np.ones(2))
    adjoint, arrays = Adjoint("p", "p", (0, 1), Where(Interface(mesh), within(mesh))), {}
    record = json.loads(json.dumps(encoded(adjoint, arrays), allow_nan=False))
    found = decoded(record, Adjoint, {name: array.astype(float) for name, array in arrays.items()})
    assert found == adjoint and len(arrays) == 4
    assert found.region.region.shape.boundary("inlet") == mesh.boundary("inlet")

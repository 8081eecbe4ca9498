"""Functions that live on parts of the domain, each with a tiling of its own."""

import json
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

import pinnc
from pinnc.geometry import Interface, Polygon, Where
from pinnc.geometry.transforms import within
from pinnc.results.definitions import Adjoint
from pinnc.results.records import decoded, encoded
from tests.results.made import patched
from tests.results.test_patches import PLATE, exported


def test_own_tilings(tmp_path):
    solution = patched(PLATE, {"u": "x*y", "v": "x+y"})
    v = solution.approximation.functions["v"]
    kept = v.patches.tiling.middle[:, 0] > 1
    v = replace(v, patches=replace(v.patches, tiling=v.patches.tiling.only(kept), weights=v.patches.weights[kept]))
    solution = replace(
        solution, approximation=replace(solution.approximation, functions={**solution.approximation.functions, "v": v})
    )
    solution.save(tmp_path / "run")
    opened, x, y = pinnc.open_run(tmp_path / "run"), np.array([1, 1.7, 2]), np.array([0.01, 0.5, 1])
    assert_allclose(opened.eval("u + v", x=x, y=y), x * y + x + y, atol=1e-6)
    assert_allclose(opened.function("u + v")(x, y), x * y + x + y, atol=1e-6)
    assert_allclose(exported(opened, tmp_path, "u + v")["u + v"](x, y), x * y + x + y, atol=1e-6)
    opened.eval("int(u + v)")


def test_a_region_with_a_shape_from_a_file_survives_strict_json():
    mesh = Polygon(((0.0, 0.0), (1.0, 0.0), (0.0, 1.0))).mesh
    mesh = replace(mesh, boundaries={"inlet": np.array([2])}).mapped(2 * np.eye(2), np.ones(2))
    adjoint, arrays = Adjoint("p", "p", (0, 1), Where(Interface(mesh), within(mesh))), {}
    record = json.loads(json.dumps(encoded(adjoint, arrays), allow_nan=False))
    found = decoded(record, Adjoint, {name: array.astype(float) for name, array in arrays.items()})
    assert found == adjoint and len(arrays) == 4
    assert found.region.region.shape.boundary("inlet") == mesh.boundary("inlet")

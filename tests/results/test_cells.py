"""The cells of a VTU file fill each body and end on its walls: their volume and their outside, against closed forms."""

import itertools

import meshio
import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose

from tests.results.made import made
from tests.results.test_parts import FIT, FORMS


def written(solution, folder, *expressions, **options):
    solution.export(folder / "a.vtu", *expressions, force=True, **options)
    return meshio.read(folder / "a.vtu")


def sizes(points, cells):
    """The signed measure of each simplex, and the total of the sides that only one of them has."""
    rank = cells.shape[1] - 1
    corners, scale = points[:, :rank], (1, 1, 2, 6)
    sides = np.sort(np.concatenate([cells[:, one] for one in itertools.combinations(range(rank + 1), rank)]), axis=1)
    sides, uses = np.unique(sides, axis=0, return_counts=True)
    spans = corners[sides[uses == 1, 1:]] - corners[sides[uses == 1, :1]]
    outside = np.sqrt(abs(np.linalg.det(spans @ spans.mT))).sum() / scale[rank - 1]
    return np.linalg.det(corners[cells[:, 1:]] - corners[cells[:, :1]]) / scale[rank], outside


@pytest.mark.parametrize(
    ("domain", "at", "volume", "area", "within"),
    [
        (
            "(x, y) in [0, 1]^2 - box((0.31, 0.2), (0.311, 2)) - disk((0.7, 0.5), 0.01)",
            {},
            0.9992 - 1e-4 * pi,
            5.6 + 0.02 * pi,
            1e-6,
        ),
        (
            "(x, y, z) in ball((0, 0, 0), 1) - box((-2, 0.1, -2), (2, 0.101, 2))",
            {"z": 0.6},
            0.64 * pi - 0.00159,
            1.6 * pi + 3.173,
            1e-3,
        ),
        (
            "(x, y, z) in box((0, 0, 0), (2, 1, 1)) - cylinder((1, -1, 0.5), (1, 2, 0.5), 0.3)",
            {},
            2 - 0.09 * pi,
            10 + 0.42 * pi,
            2e-4,
        ),
        (
            "(x, y, z) in rotate(box((0, 0, 0), (1, 1, 0.2)) | box((0.4, 0.1, 0), (0.42, 0.9, 0.7)), 1, (1, 2, 3))",
            {},
            0.208,
            3.62,
            1e-4,
        ),
    ],
)
def test_cells_follow_thin_and_curved_walls(domain, at, volume, area, within, tmp_path):
    mesh = written(made(f"domain {domain}\nfield u\nlap(u) = 1\nu = 0 on boundary", {}), tmp_path, "x", grid=9, at=at)
    volumes, outside = sizes(mesh.points, mesh.cells[0].data)
    assert volumes.min() > 0
    assert (volumes.sum(), outside) == pytest.approx((volume, area), rel=within)


def test_each_body_has_its_own_points_and_its_own_functions(tmp_path):
    mesh = written(made(FIT, FORMS), tmp_path, "A", "if(inside(shaft), A, B)", grid=12)
    cells, [numbers], (x, y, _) = mesh.cells[0].data, mesh.cell_data["body"], mesh.points.T
    shaft, sleeve = (np.unique(cells[numbers == number]) for number in (1, 2))
    assert_allclose(np.bincount(numbers, sizes(mesh.points, cells)[0]), [0, pi, 16 - pi], rtol=1e-5)
    assert len(shaft) + len(sleeve) == len(x) and np.isnan(mesh.point_data["A"][sleeve]).all()
    either = mesh.point_data["if_inside_shaft_A_B"]
    assert_allclose(either[shaft], (5 - x**2 - y**2)[shaft], atol=1e-5)
    assert_allclose(either[sleeve], (x + y / 2)[sleeve], atol=1e-5)


def test_a_plane_shape_is_swept_through_time(tmp_path):
    text = (
        "domain (x, y) in disk((0, 0), 1)\ntime t in [0, 3]\nfield u\nu_t = lap(u)\nu = 0 on boundary\nu = 0 at t = 0"
    )
    mesh = written(made(text, {}), tmp_path, "x", grid=5)
    wedges = mesh.cells_dict["wedge"]
    heights = mesh.points[wedges[:, 3], 2] - mesh.points[wedges[:, 0], 2]
    assert sizes(mesh.points, wedges[:, :3])[0] @ heights == pytest.approx(3 * pi, rel=1e-4)

"""STL files: what is read, what is mended, and what is refused."""

import numpy as np
import pytest
from manifold3d import Manifold
from scipy.spatial.transform import Rotation

from pinnc.diagnostics import PinncError
from pinnc.geometry import Boundary, Domain, Slice, Whole
from pinnc.inputfile import InputFile
from pinnc.shapefiles import read_geometry, stl
from tests.shapefiles.reading import SPAN, area, corners_of, measured, read, refusal

TURN = Rotation.from_rotvec([0.3, 0.5, 0.7]).as_matrix()


def triangles(solid):
    mesh = solid.to_mesh64()
    return np.array(mesh.vert_properties)[np.array(mesh.tri_verts, int)]


def box(lower, upper):
    return np.where(triangles(Manifold.cube()) > 0.5, upper, lower) * np.ones(3)


def binary(*parts, header=b"solid part"):
    facets = np.zeros(sum(map(len, parts)), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
    facets["corners"] = np.concatenate(parts)
    return header.ljust(80) + len(facets).to_bytes(4, "little") + facets.tobytes()


def text(digits=".9g", **solids):
    def facet(corners):
        vertices = "".join(f"  vertex {x:{digits}} {y:{digits}} {z:{digits}}\n" for x, y, z in corners)
        return f"facet normal 0 0 0\n outer loop\n{vertices} endloop\nendfacet\n"

    return "".join(f"solid {name}\n{''.join(map(facet, own))}endsolid {name}\n" for name, own in solids.items())


CUBE = box(0, 1)
BRICK = box([1e-15, -0.007, 0.1], [0.06, 0.0123456, 0.3])
SINGLE = BRICK.astype(np.float32).astype(float)
SAVED = {
    "binary": binary(BRICK),
    "binary, with padding": binary(BRICK, header=b"\0") + b"\n",
    "binary, with no count": binary(BRICK)[:80] + bytes(4) + binary(BRICK)[84:],
    "binary, a rounding away": binary(
        np.nextafter(BRICK.astype(np.float32), 1) * (BRICK == 0.06) + BRICK * (BRICK != 0.06)
    ),
    "text": text(part=BRICK),
    "text in capitals": text("e", part=BRICK).upper().replace("\n", "\r\n"),
    "text of single precision": text(".9g", part=SINGLE),
    "text of single precision, in full": text(".17g", part=SINGLE),
    "text of double precision": text(".17g", part=BRICK * (1 + 4e-16)),
}


@pytest.mark.parametrize("form", SAVED)
def test_coordinates_are_the_decimals_that_were_meant(form, tmp_path):
    mesh = read(tmp_path, "Brick.STL", SAVED[form]).whole
    assert corners_of(mesh) == {(x, y, z) for x in (0, 0.06) for y in (-0.007, 0.0123456) for z in (0.1, 0.3)}
    assert (mesh.text, mesh.error, mesh.curves) == ('geometry("Brick.STL")', 0, None)


def test_it_is_a_domain_whose_faces_a_condition_finds(tmp_path):
    domain = Domain(read(tmp_path, "brick.stl", binary(BRICK)).whole)
    assert domain.measure(Whole()) == pytest.approx(0.06 * 0.0193456 * 0.2)
    assert domain.on_boundary(Slice(0, 0.06))
    assert domain.contains(Whole(), [[0.03, 0, 0.2], [0.07, 0, 0.2]]).tolist() == [True, False]
    points = domain.sample(Boundary(), 50, np.random.default_rng(0))
    assert (np.vecdot(points.at - [0.03, 0, 0.2], points.normal) > 0).all()


def test_a_small_shape_far_away_keeps_its_digits(tmp_path):
    mesh = read(tmp_path, "far.stl", text(part=box(100000.01, 100001.01))).whole
    assert mesh.vertices.min() == 100000.01


def mixed(corners):
    return np.where(np.random.default_rng(0).random((len(corners), 1, 1)) < 0.5, corners, corners[:, ::-1])


OTHER_DIAGONALS = box([1, 1, 0], [2, 0, 1])[:, ::-1]
SOUPS = {
    "inside out": ([CUBE[:, ::-1]], 1, 6),
    "mixed": ([mixed(CUBE)], 1, 6),
    "a facet twice": ([CUBE, CUBE[:1]], 1, 6),
    "a facet twice, and turned": ([CUBE, CUBE[:1, ::-1]], 1, 6),
    "every facet twice": ([CUBE, CUBE], 1, 6),
    "two-sided": ([CUBE, CUBE[:, ::-1]], 1, 6),
    "facets without area": ([CUBE, CUBE[:3, [0, 1, 1]], CUBE[:1, [0, 0, 0]] + 9], 1, 6),
    "rounding": ([CUBE @ TURN + np.random.default_rng(0).normal(0, 3e-7, CUBE.shape)], 1, 6),
    "a cavity": ([box(0, 3), box(1, 2)[:, ::-1]], 26, 60),
    "a cavity turned outward": ([box(0, 3), box(1, 2)], 26, 60),
    "an island in a cavity": ([mixed(box(2, 3)), mixed(box(0, 5)), mixed(box(1, 4))], 99, 210),
    "a cavity and its filling": ([box(0, 3), box(1, 2)[:, ::-1], box(1, 2)], 27, 54),
    "apart": ([CUBE, box(2, 3)[:, ::-1]], 2, 12),
    "a corner in common": ([CUBE, box(1, 2)], 2, 12),
    "an edge in common": ([CUBE, box([1, 1, 0], [2, 2, 1])], 2, 12),
    "a face in common": ([CUBE, box([1, 0, 0], [2, 1, 1])], 2, 10),
    "a face in common, cut otherwise": ([CUBE, OTHER_DIAGONALS], 2, 10),
    "the same, shuffled": ([np.random.default_rng(0).permutation(np.vstack([CUBE, OTHER_DIAGONALS]))], 2, 10),
    "one on another": ([box(0, 3), box([1, 1, 3], [2, 2, 4])], 28, 58),
    "overlapping": ([box(0, 2), box(1, 3)], 15, 42),
    "overlapping from one face": ([CUBE, box(0, [1, 1, 2])], 2, 10),
    "within, against a wall": ([box(0, 3), box([1, 1, 0], [2, 2, 1])], 27, 54),
    "a rod through a hollow": ([box(0, 5), box(1, 4)[:, ::-1], box([2, 2, -1], [3, 3, 6])], 103, 222),
    "slanted, a face in common": ([CUBE @ TURN, box([1, 0, 0], [2, 1, 1]) @ TURN], 2, 10),
    "slanted, cut otherwise": ([CUBE @ TURN, OTHER_DIAGONALS @ TURN], 2, 10),
    "slanted, one on another": ([box(0, 3) @ TURN, box([1, 1, 3], [2, 2, 4]) @ TURN], 28, 58),
    "slanted and crossed": ([box([0, 1, 0], [3, 2, 1]) @ TURN, box([1, 0, 1], [2, 3, 2]) @ TURN], 6, 26),
}


@pytest.mark.parametrize("soup", SOUPS)
def test_what_is_harmless_is_mended(soup, tmp_path):
    parts, *expected = SOUPS[soup]
    mesh = read(tmp_path, "soup.stl", binary(*parts)).whole
    assert measured(mesh) == pytest.approx(expected, rel=2e-5)
    assert mesh.solid(1).volume() == pytest.approx(expected[0], rel=2e-5)


def test_closed_solids_are_bodies(tmp_path):
    file = read(tmp_path, "two.stl", text(steel=box(0, 3), solid_copper=box([3, 0, 0], [4, 3, 3]), core=box(1, 2)))
    assert measured(file.whole) == pytest.approx((36, 66))
    assert {name: round(measured(body)[0]) for name, body in file.bodies.items()} == {
        "steel": 27,
        "solid_copper": 9,
        "core": 1,
    }
    assert file.bodies["core"].text == 'geometry("two.stl", "core")'


def test_solids_that_close_only_together_are_boundaries(tmp_path):
    duct = box(0, [4, 1, 2])
    inlet, outlet = (duct[..., 0] == 0).all(axis=1), (duct[..., 0] == 4).all(axis=1)
    post = box([1, 0.25, 1], [2, 0.75, 3])
    file = read(
        tmp_path,
        "duct.stl",
        text(inlet=duct[inlet, ::-1], walls=duct[~inlet & ~outlet], outlet=duct[outlet], post=post),
    )
    assert not file.bodies
    areas = {name: area(file.whole, name) for name in file.whole.boundaries}
    assert areas == pytest.approx({"inlet": 2, "outlet": 2, "walls": 23.5, "post": 3.5})


@pytest.mark.parametrize(
    ("saved", "known"),
    [("pipe_bend", "pipe_bend"), ("a solid end", "a solid end"), ('2" pipe\x1b[1m', "2' pipe [1m")],
)
def test_any_name_can_be_printed_and_asked_for(saved, known, tmp_path):
    assert list(read(tmp_path, "two.stl", text(**{saved: CUBE, "other": CUBE + 2})).bodies) == [known, "other"]


def rectangle(left, bottom, right, top):
    a, b, c, d = (left, bottom, 0), (right, bottom, 0), (right, top, 0), (left, top, 0)
    return np.array([[a, b, c], [a, d, c]], float)


def test_facets_in_the_plane_make_a_plane_shape_without_seams(tmp_path):
    file = read(tmp_path, "tee.stl", text(bar=rectangle(0, 0, 3, 1), stem=rectangle(1, 1, 2, 3)))
    assert file.whole.space == 2
    assert measured(file.whole) == pytest.approx((5, 12))
    assert measured(file.bodies["stem"]) == pytest.approx((2, 6))


REFUSED = [
    (b"", "is empty"),
    (binary(box(0, 2)[1:]), "not a closed surface: it has 3 open edges, one of them near ("),
    (binary(CUBE, np.array([one for one in box([1, 0, 0], [2, 1, 1]) if one[:, 0].max() > 1])), "inner wall"),
    (binary(CUBE)[:-30], "should have 12 facets, and has room for 11"),
    (binary(CUBE) + binary(CUBE + 2), "should have 12 facets, and goes on"),
    (bytes(10), "ends within its header"),
    (binary(rectangle(0, 0, 2, 2) + 1), "a plane shape must lie in z = 0"),
    (binary(CUBE)[:80] + b"\xff\xff\xff\0", "damaged"),
    (binary(CUBE[:0]), "no facets"),
    (binary(np.where(CUBE == 1, np.nan, CUBE)), "not a finite number"),
    (binary(CUBE * 1e35), "coordinates of the size"),
    (binary(CUBE * [1, 0, 1]), "encloses no volume"),
    (binary(CUBE * 0 + 1), "no facet with an area"),
    (binary(rectangle(0, 0, 2, 2), rectangle(1, 1, 3, 3)), "overlap"),
    (binary(rectangle(0, 0, 3, 3), rectangle(1, 1, 2, 2)), "overlap"),
    (text(part=CUBE)[:300], "endsolid"),
    (text(part=CUBE).replace("vertex 1 1 1", "vertex 1 1", 1), "three numbers"),
    (text(part=CUBE).replace("  vertex 1 1 1\n", "", 1), "three vertices"),
    (text(part=CUBE).replace("vertex 1 1 1", "vertex 1 inf 1"), "not a finite number"),
    ("x,y\n1,2\n", "is not an STL file"),
]


@pytest.mark.parametrize(("data", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_is_not_harmless_is_refused(data, message, tmp_path):
    assert message in refusal(tmp_path, "part.stl", data)


def test_a_surface_with_one_side_is_refused(tmp_path):
    plane = np.array(
        [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5], [0, 5, 1], [1, 2, 4], [2, 3, 5], [3, 4, 1], [4, 5, 2], [5, 1, 3]]
    )
    assert "no inside" in refusal(tmp_path, "part.stl", binary(np.random.default_rng(0).random((6, 3))[plane]))


def test_limits_are_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(stl, "MAX_FACETS", 11)
    for data in (binary(CUBE), text(part=CUBE)):
        assert "has 12 facets, and the limit is 11" in refusal(tmp_path, "many.stl", data)
    with (path := tmp_path / "large.stl").open("wb") as sparse:
        sparse.truncate(stl.MAX_BYTES + 1)
    with pytest.raises(PinncError, match="larger than the limit of 1,000 MB"):
        read_geometry(InputFile(path), path.name, SPAN)


def test_an_unknown_format_and_a_missing_file_are_refused(tmp_path):
    assert "`.stl`" in refusal(tmp_path, "part.obj", "v 0 0 0")
    with pytest.raises(PinncError, match="there is no file"):
        read_geometry(InputFile(tmp_path / "absent.stl"), "absent.stl", SPAN)


def test_a_file_is_read_once_until_it_changes(tmp_path):
    first = read(tmp_path, "part.stl", text(part=CUBE))
    again = read(tmp_path, "part.stl", text(part=CUBE))
    assert again.whole is first.whole
    assert again.bodies["part"] is first.bodies["part"]
    assert read(tmp_path, "part.stl", text(part=2 * CUBE)).whole.vertices.max() == 2

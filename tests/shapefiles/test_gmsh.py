"""Gmsh files. The elements here are written in the node order of Gmsh's manual, and not by meshio."""

import contextlib
import struct

import numpy as np
import pytest

from pinnc.diagnostics import PinncError
from pinnc.geometry import Domain, Whole
from tests.shapefiles.reading import area, corners_of, measured, read, refusal

SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
CUBE = [(x, y, z) for z in (0, 1) for x, y, _ in SQUARE]
WEDGE = [(x, y, z) for z in (0, 1) for x, y, _ in TRIANGLE]
TETRAHEDRON, PYRAMID = [*TRIANGLE, (0, 0, 1)], [*SQUARE, (0, 0, 1)]
CUBE_EDGES = "01 03 04 12 15 23 26 37 45 47 56 67"
# The number of each type, its corners, and the corners between which each further node lies.
TYPES = {
    1: (SQUARE[:2], ""),
    2: (TRIANGLE, ""),
    3: (SQUARE, ""),
    4: (TETRAHEDRON, ""),
    5: (CUBE, ""),
    6: (WEDGE, ""),
    7: (PYRAMID, ""),
    9: (TRIANGLE, "01 12 20"),
    10: (SQUARE, "01 12 23 30 0123"),
    11: (TETRAHEDRON, "01 12 20 30 32 31"),
    12: (CUBE, f"{CUBE_EDGES} 0123 0154 0374 1265 2376 4567 01234567"),
    13: (WEDGE, "01 02 03 12 14 25 34 35 45 0143 0253 1254"),
    14: (PYRAMID, "01 03 04 12 14 23 24 34 0123"),
    16: (SQUARE, "01 12 23 30"),
    17: (CUBE, CUBE_EDGES),
    18: (WEDGE, "01 02 03 12 14 25 34 35 45"),
    21: (TRIANGLE, "001 011 112 122 220 200 012"),
}


def nodes_of(kind):
    corners, between = TYPES[kind]
    further = [np.mean([corners[int(corner)] for corner in own], axis=0) for own in between.split()]
    return np.array([*corners, *further], float)


def rank_of(kind):
    return int(nodes_of(kind).any(axis=0).sum())


def msh(blocks, names=(), version="4.1", binary=False, shared=True):
    """Each block is an entity: a type, the nodes of its elements, and its physical tags."""
    numbers, entities = {}, []
    for entity, (kind, elements, tags) in enumerate(blocks, 1):
        keys = [[(*np.round(node, 12), 0 if shared else entity) for node in one] for one in elements]
        entities.append(
            (entity, kind, [[numbers.setdefault(key, len(numbers) + 1) for key in one] for one in keys], tags)
        )

    def line(types, *values):
        return struct.pack("<" + types, *values) if binary else " ".join(map(str, values)).encode() + b"\n"

    count, sections = len(numbers), {"MeshFormat": [f"{version} {binary:d} 8\n".encode(), line("i", 1) * binary]}
    sections["PhysicalNames"] = [f"{len(names)}\n".encode(), *(f'{r} {t} "{name}"\n'.encode() for r, t, name in names)]
    if version == "2.2":
        sections["Nodes"] = [b"%d\n" % count, *(line("i3d", tag, *key[:3]) for key, tag in numbers.items())]
        rows = [(kind, tag, entity, one) for entity, kind, own, tags in entities for tag in tags or [0] for one in own]
        sections["Elements"] = [b"%d\n" % len(rows)]
        for place, (kind, tag, entity, one) in enumerate(rows, 1):
            values = (*((kind, 1, 2, place) if binary else (place, kind, 2)), tag, entity, *one)
            sections["Elements"].append(line(f"{len(values)}i", *values))
    else:
        ranks = [rank_of(kind) for _, kind, _, _ in entities]
        sections["Entities"] = [line("4Q", *map(ranks.count, range(4)))]
        for entity, _, _, tags in sorted(entities, key=lambda one: rank_of(one[1])):
            sections["Entities"].append(line(f"i6dQ{len(tags)}iQ", entity, *[0.0] * 6, len(tags), *tags, 0))
        sections["Nodes"] = [line("4Q", 1, count, 1, count), line("3iQ", max(ranks), 1, 0, count)]
        sections["Nodes"] += [*(line("Q", tag) for tag in numbers.values()), *(line("3d", *key[:3]) for key in numbers)]
        total = sum(len(own) for _, _, own, _ in entities)
        sections["Elements"] = [line("4Q", len(entities), total, 1, total)]
        for entity, kind, own, _ in entities:
            sections["Elements"].append(line("3iQ", rank_of(kind), entity, kind, len(own)))
            sections["Elements"] += [line(f"{len(one) + 1}Q", 1, *one) for one in own]
    ends = {name: b"\n" * (binary and name != "PhysicalNames") + f"$End{name}\n".encode() for name in sections}
    return b"".join(f"${name}\n".encode() + b"".join(own) + ends[name] for name, own in sections.items())


HEXAHEDRON, QUAD, RIGHT = nodes_of(5), nodes_of(3), np.array([1, 0, 0])
MODEL = [
    (5, [HEXAHEDRON, (HEXAHEDRON + RIGHT)[[4, 5, 6, 7, 0, 1, 2, 3]]], [1, 7]),
    (6, [nodes_of(6) + 2 * RIGHT], [2, 7]),
    (7, [nodes_of(7) + np.array([0, 0, 1])], []),
    (3, [QUAD[:, [2, 0, 1]]], [1]),
    (3, [QUAD[:, [2, 0, 1]] + 2 * RIGHT], [3]),
    (3, [QUAD, QUAD + RIGHT], [4]),
]
NAMES = [(3, 1, "steel"), (3, 2, "hot end"), (2, 1, "steel"), (2, 3, "contact")]
FORMS = [(version, binary) for version in ("2.2", "4.1") for binary in (False, True)]


@pytest.mark.parametrize(("version", "binary"), FORMS)
def test_physical_groups_name_bodies_and_boundaries(version, binary, tmp_path):
    file = read(tmp_path, "model.msh", msh(MODEL, NAMES, version, binary))
    assert measured(file.whole) == pytest.approx((2.5 + 1 / 3, 11 + 2 * 2**0.5))
    assert {name: measured(one)[0] for name, one in file.bodies.items()} == pytest.approx(
        {"steel": 2, "hot end": 0.5, "7": 2.5}
    )
    assert {name: area(file.whole, name) for name in file.whole.boundaries} == {"steel": 1, "4": 2}
    wedge = file.bodies["hot end"]
    assert list(wedge.boundaries) == ["contact"]
    assert corners_of(wedge.boundary("contact")) == corners_of(file.bodies["steel"].boundary("contact"))
    assert corners_of(wedge) <= corners_of(file.whole)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("kind", [2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 16, 17])
def test_every_element_keeps_its_volume_under_a_shear(kind, mirror, tmp_path):
    """The shear is quadratic for elements of the second order, which then follow it exactly."""
    at, rank, curved = nodes_of(kind), rank_of(kind), kind > 7
    at[:, 0] = mirror * (at[:, 0] + 0.2 * (at[:, 1] + 0.5 * at[:, 2]) ** (1 + curved))
    mesh = read(tmp_path, "one.msh", msh([(kind, [at], [])])).whole
    volume = {3: 1 / 2, 4: 1 if rank == 2 else 1 / 6, 5: 1 / 3, 6: 1 / 2, 8: 1}[len(TYPES[kind][0])]
    assert (mesh.space, mesh.curves is not None, mesh.error) == (rank, curved, 0)
    assert measured(mesh)[0] == pytest.approx(volume, rel=1e-9)
    if curved:
        x, y, *z = mesh.curves.reshape(-1, rank).T
        assert np.min(mirror * x - 0.2 * (y + 0.5 * sum(z)) ** 2) == pytest.approx(0, abs=1e-12)


def test_a_curved_mesh_is_a_domain(tmp_path):
    at = nodes_of(10)
    at[:, 1] *= 1 + at[:, 0] ** 2
    domain = Domain(read(tmp_path, "arch.msh", msh([(10, [at], []), (1, [nodes_of(1)], [5])], [(1, 5, "floor")])).whole)
    assert domain.measure(Whole()) == pytest.approx(4 / 3)
    assert domain.measure(domain.boundaries["floor"]) == pytest.approx(1)
    assert domain.contains(Whole(), [[0.3, 1.089], [0.3, 1.091]]).tolist() == [True, False]


def test_straight_elements_of_the_second_order_have_no_curves(tmp_path):
    assert read(tmp_path, "one.msh", msh([(11, [nodes_of(11) * 0.3], [])])).whole.curves is None


def test_a_closed_surface_is_the_solid_within(tmp_path):
    faces = nodes_of(4)[[[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]]
    mesh = read(tmp_path, "skin.msh", msh([(2, faces[:1], [1, 2]), (2, faces[1:], [2])], [(2, 1, "base")], "2.2")).whole
    assert measured(mesh) == pytest.approx((1 / 6, 1.5 + 3**0.5 / 2))
    assert area(mesh, "base") == 0.5
    assert "not a closed surface" in refusal(tmp_path, "skin.msh", msh([(2, faces[1:], [])]))


def test_a_cavity_between_elements_stays(tmp_path):
    cells = [HEXAHEDRON + place for place in np.ndindex(3, 3, 3) if place != (1, 1, 1)]
    assert measured(read(tmp_path, "hollow.msh", msh([(5, cells, [])])).whole) == pytest.approx((26, 60))


@pytest.mark.parametrize(("kind", "expected"), [(3, (5, 10)), (5, (9, 28))])
def test_bodies_that_touch_without_sharing_nodes_are_joined(kind, expected, tmp_path):
    blocks = [(kind, [2 * nodes_of(kind)], [1]), (kind, [nodes_of(kind) + 2 * RIGHT], [2])]
    assert measured(read(tmp_path, "apart.msh", msh(blocks, shared=False)).whole) == pytest.approx(expected)


ONE = msh([(4, [nodes_of(4)], [])])
REFUSED = [
    ("solid part", "is not a Gmsh file"),
    (ONE.replace(b"4.1", b"4"), "of version 4"),
    (ONE.replace(b"4.1", b"2.2").replace(b"Nodes", b"ParametricNodes"), "`Mesh.SaveParametric` 0"),
    (ONE[:-20], "no `$EndElements`"),
    (ONE.replace(b"1 1 2 3 4", b"1 1 2 3 9"), "damaged"),
    (ONE.replace(b"1.0 0.0 0.0", b"nan 0.0 0.0"), "not a finite number"),
    (ONE.replace(b"1.0 0.0 0.0", b"0.0 1.0 1.0"), "encloses no"),
    (ONE.replace(b"\n4\n", b"\n4000000000\n"), "a number above"),
    (ONE.replace(b"1 1 1 1\n", b"1 99999999 1 1\n"), "99,999,999 elements, and the limit is 5,000,000"),
    (msh([(1, [nodes_of(1)], [])]), "no surface or volume elements"),
    (msh([(21, [nodes_of(21)], [])]), "`triangle10`"),
    (msh([(18, [nodes_of(18)], [])]), "`wedge15`"),
    (msh([(3, [3 * QUAD], []), (3, [QUAD + np.array([1, 1, 0])], [])]), "overlap"),
    (msh([(5, [3 * HEXAHEDRON], []), (5, [HEXAHEDRON + 1], [])]), "overlap"),
]


@pytest.mark.parametrize(("data", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_it_is_refused(data, message, tmp_path):
    assert message in refusal(tmp_path, "model.msh", data)


@pytest.mark.parametrize(("version", "binary"), FORMS)
def test_a_wrong_byte_is_harmless_or_refused_in_silence(version, binary, tmp_path, capfd):
    data, rng = msh(MODEL, NAMES, version, binary), np.random.default_rng(0)
    for place in rng.integers(len(data), size=25):
        with contextlib.suppress(PinncError):
            wrong = data[:place] + bytes([rng.choice(list(b"09 -.\n\0\xff"))]) + data[place + 1 :]
            assert measured(read(tmp_path, "model.msh", wrong).whole)[0] > 0
    assert capfd.readouterr() == ("", "")

"""Gmsh files, 2.2 and 4.1, text and binary. Physical groups name the bodies and the boundaries.

meshio reads the nodes and the elements. It keeps one group of an entity and fails if an entity has none, so the
groups of a 4.1 file are read here.
"""

import contextlib
import functools
import io
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.shapefiles.contents import (
    MAX_FACETS,
    MAX_NAMES,
    Contents,
    Refusal,
    check_coordinates,
    check_count,
    damaged,
    name_in,
)
from pinnc.shapefiles.decimals import meant
from pinnc.shapefiles.elements import KINDS, SECOND_ORDER, Elements, boundary, simplices
from pinnc.shapefiles.facets import distinct, groups, taken, with_names
from pinnc.shapefiles.outlines import outline
from pinnc.shapefiles.shells import shells, welded
from pinnc.shapefiles.solids import enclosed

MAX_BYTES = 1_000_000_000
MAX_NODES = 20_000_000
MAX_TAG = 100_000_000  # meshio makes a table as long as the largest number of a node
SMALLER = "mesh it more coarsely: only the boundaries are used"
ROUNDING = 1e-9  # of the size

Group = tuple[int, int]  # a dimension and a tag


class _Header(NamedTuple):
    version: str
    binary: bool
    size: int  # of a count, in bytes


class _Block(NamedTuple):
    elements: Elements
    names: tuple[str, ...]


def read(data: bytes) -> Contents:
    points, blocks = _parsed(data)
    rank = max((one.elements.kind.rank for one in blocks), default=0)
    if rank < 2:
        hint = "mesh it in 2-D or 3-D; if there are physical groups, Gmsh saves only the elements that are in one"
        raise Refusal("has no surface or volume elements", hint)
    check_coordinates(points)
    used = np.zeros(len(points), bool)
    for one in blocks:
        used[one.elements.nodes] |= one.elements.kind.rank == rank
    points[used] = meant(points[used])
    points = np.where(used[:, None], points, points[used.argmax()])
    space = 2 if rank == 2 and not points[:, 2].any() else 3
    points, named = points[:, :space], _by_name(blocks, space - 1)
    if rank < space:
        return Contents(_within_surface(points, blocks, named), {})
    faces = {name: simplices(points, own).facets for name, own in named.items()}
    built = functools.partial(_solid, points, faces)
    whole = built([one.elements for one in blocks if one.elements.kind.rank == rank])
    return Contents(whole, {name: functools.partial(built, own) for name, own in _by_name(blocks, rank).items()})


def _by_name(blocks: Sequence[_Block], rank: int) -> dict[str, list[Elements]]:
    found: dict[str, list[Elements]] = {}
    for elements, names in blocks:
        for name in names if elements.kind.rank == rank else ():
            found.setdefault(name, []).append(elements)
    return found


def _within_surface(points: np.ndarray, blocks: Sequence[_Block], named: Mapping[str, list[Elements]]) -> Mesh:
    mesh = simplices(points, [one.elements for one in blocks if one.elements.kind.rank == 2])
    mesh = with_names(mesh, {name: simplices(points, own).facets for name, own in named.items()})
    return enclosed(shells(taken(mesh, distinct(np.sort(mesh.facets, axis=1))[0])))


def _solid(points: np.ndarray, faces: Mapping[str, np.ndarray], blocks: Sequence[Elements]) -> Mesh:
    mesh = with_names(boundary(points, blocks), faces)
    if not len(mesh.facets):
        raise Refusal("encloses nothing", "export it again")
    if mesh.space == 2:
        return outline(welded(mesh, np.unique(mesh.facets), ROUNDING), ROUNDING * mesh.size)
    return enclosed(shells(mesh), of_cells=True)


def _parsed(data: bytes) -> tuple[np.ndarray, list[_Block]]:
    header = _header(data)
    if header.version != "4.1" and b"$ParametricNodes" in data:
        raise _parametric_nodes()
    sections = {name: _section(data, name) for name in ("MeshFormat", "Nodes", "Elements")}
    try:
        _check_counts(header, sections["Nodes"], sections["Elements"])
        names = _names(_section(data, "PhysicalNames", b""))
        entities = _entities(_numbers(header, _section(data, "Entities", b""))) if header.version == "4.1" else None
        read = _by_meshio(sections)
    except KeyError as fault:
        raise _unknown_elements(str(fault.args[0])) from None
    except (ValueError, IndexError, OverflowError, MemoryError, TypeError, Warning):
        raise damaged("its nodes and elements cannot be read") from None
    blocks, tags = [], read.cell_data.get("gmsh:physical" if entities is None else "gmsh:geometrical")
    for place, cells in enumerate(read.cells):
        if cells.type == "vertex" or not len(cells.data):
            continue
        if cells.type not in KINDS and cells.type not in SECOND_ORDER:
            raise _unknown_elements(cells.type)
        kind, nodes = KINDS[cells.type.rstrip("0123456789")], cells.data.astype(int)
        if nodes.min() < 0:
            raise damaged("an element has a node that is not listed")
        for tag, rows in groups(tags[place] if tags else np.zeros(len(nodes), int)).items():
            own = [tag] if entities is None else entities.get((kind.rank, tag), [])
            called = tuple(names.get((kind.rank, one), str(one)) for one in own if one)
            blocks.append(_Block(Elements(kind, nodes[rows]), called))
    check_count(len({name for one in blocks for name in one.names}), MAX_NAMES, "physical groups", "use fewer")
    return np.array(read.points, float), blocks


def _parametric_nodes() -> Refusal:
    return Refusal("has parametric nodes", "save it with `Mesh.SaveParametric` 0")


def _unknown_elements(kind: str) -> Refusal:
    hint = "save it with `Mesh.ElementOrder` 1 or 2, and with `Mesh.SecondOrderIncomplete` 0"
    return Refusal(f"has elements of the type `{kind}`, which cannot be read", hint)


def _header(data: bytes) -> _Header:
    if not (found := re.search(rb"\$MeshFormat\s+([0-9.]{1,8})\s+([01])\s+([48])\s", data[:65536])):
        raise Refusal("is not a Gmsh file", "save it from Gmsh as a `.msh` file, of version 4.1 or 2.2")
    if (version := found[1].decode()) != "4.1" and not version.startswith("2"):
        raise Refusal(f"is a Gmsh file of version {version}", "save it in version 4.1 or 2.2")
    return _Header(version, found[2] == b"1", int(found[3]))


def _section(data: bytes, name: str, otherwise: bytes | None = None) -> bytes:
    if found := re.search(rb"\$%b[ \r]*\n" % name.encode(), data):
        if (end := data.find(b"$End" + name.encode(), found.end())) < 0:
            raise damaged(f"it has no `$End{name}`")
        return data[found.end() : end]
    if otherwise is None:
        raise damaged(f"it has no section `${name}`")
    return otherwise


def _numbers(header: _Header, section: bytes) -> Callable[[str, int], np.ndarray] | None:
    """Takes the next so many numbers: `i` for tags, `u` for counts and `f` for coordinates."""
    if not section:
        return None
    types = {"i": np.dtype("<i4"), "u": np.dtype(f"<u{header.size}"), "f": np.dtype("<f8")}
    stream = io.BytesIO(section if header.binary else np.fromstring(section, sep=" ").tobytes())

    def take(kind: str, count: int) -> np.ndarray:
        own = types[kind if header.binary else "f"]
        if not 0 <= count <= len(section):
            raise ValueError
        return np.frombuffer(stream.read(int(count) * own.itemsize), own, int(count))

    return take


def _check_counts(header: _Header, nodes: bytes, elements: bytes) -> None:
    for section, limit, what in ((elements, MAX_FACETS, "elements"), (nodes, MAX_NODES, "nodes")):
        if header.binary and header.version == "4.1":
            count = np.frombuffer(section, f"<u{header.size}", 2)[1]
        else:
            count = section[:200].split()[header.version == "4.1"]
        check_count(int(count), limit, what, SMALLER)
    largest = 0
    if header.version == "4.1" and (take := _numbers(header, nodes)):
        for _ in range(int(take("u", 4)[0])):
            if take("i", 3)[2]:
                raise _parametric_nodes()
            largest = max(largest, take("u", count := take("u", 1)[0]).max(initial=0))
            take("f", 3 * count)
    elif not header.binary:
        largest = np.fromstring(nodes, sep=" ")[1::4].max(initial=0)
    if not largest <= MAX_TAG:
        raise Refusal(f"has a node with a number above {MAX_TAG:,}", "save it with `Mesh.Renumber` 1")


def _names(section: bytes) -> dict[Group, str]:
    found = re.findall(rb'(?m)^[ \t]*(\d)[ \t]+(\d+)[ \t]+"(.+)"', section)
    return {(int(rank), int(tag)): name_in(name) for rank, tag, name in found}


def _entities(take: Callable[[str, int], np.ndarray] | None) -> dict[Group, list[int]]:
    """The physical tags of each entity. A minus sign only turns the entity around."""
    found: dict[Group, list[int]] = {}
    for rank, count in enumerate(take("u", 4)) if take else ():
        assert take
        for _ in range(int(count)):
            tag = int(take("i", 1)[0])
            take("f", 6 if rank else 3)
            found[rank, tag] = [abs(int(one)) for one in take("i", take("u", 1)[0])]
            take("i", take("u", 1)[0] if rank else 0)
    return found


def _by_meshio(sections: Mapping[str, bytes]) -> Any:
    import meshio  # slow to import

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("error")
        with (path := Path(folder, "mesh.msh")).open("wb") as file:
            for name, section in sections.items():
                file.writelines([f"${name}\n".encode(), section, f"$End{name}\n".encode()])
        try:
            return meshio.gmsh.read(path)
        except meshio.ReadError:
            raise ValueError from None

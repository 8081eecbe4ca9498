"""STL files, binary and text. Several solids are named bodies if each is closed, and else named boundaries."""

import functools
import io
import re
from dataclasses import replace

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.geometry.simplices import area_vectors, sides_of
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
from pinnc.shapefiles.decimals import meant, significant
from pinnc.shapefiles.facets import distinct, groups, joined, taken, turned
from pinnc.shapefiles.outlines import outline
from pinnc.shapefiles.shells import Shells, shells, welded
from pinnc.shapefiles.solids import enclosed

MAX_BYTES = 1_000_000_000
SMALLER = "export it with fewer facets, and as binary"
HEADER = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
ROUNDING = 1e-6  # of the size


def read(data: bytes) -> Contents:
    corners, solids = _text(data) if _is_text(data) else (_binary(data), {})
    if not len(corners):
        raise Refusal("has no facets", "export it again")
    check_coordinates(corners)
    first, kinds = distinct(corners)
    points = corners[first].astype(float)
    points = meant(points, single=_is_single(points))
    first, merged = distinct(points)
    mesh = Mesh(points[first], merged[kinds].reshape(-1, 3))
    if not mesh.vertices[:, 2].any():
        mesh = welded(replace(mesh, vertices=mesh.vertices[:, :2]), np.arange(len(first)), ROUNDING)
        return Contents(_plane(mesh), {name: functools.partial(_plane, mesh, own) for name, own in solids.items()})
    if len(solids) < 2:
        whole = enclosed(shells(mesh))
        return Contents(whole, {name: lambda: whole for name in solids if name})
    try:
        each = [shells(taken(mesh, rows)) for rows in solids.values()]
    except Refusal:
        return Contents(enclosed(shells(replace(mesh, boundaries=solids))), {})
    starts = np.cumsum([0, *(one.labels.max() + 1 for one in each)])
    labels = np.concatenate([one.labels + start for one, start in zip(each, starts, strict=False)])
    whole = enclosed(Shells(joined([one.mesh for one in each]), labels), np.searchsorted(starts, labels, "right"))
    return Contents(whole, {name: functools.partial(enclosed, one) for name, one in zip(solids, each, strict=True)})


def _plane(mesh: Mesh, rows: np.ndarray | slice = slice(None)) -> Mesh:
    facets = mesh.facets[rows]
    mesh = replace(mesh, facets=facets[distinct(np.sort(facets, axis=1))[0]])
    heights = area_vectors(np.pad(mesh.vertices[mesh.facets], ((0, 0), (0, 0), (0, 1))))[:, 2]
    facets = turned(mesh, heights < 0).facets[heights != 0]
    return outline(Mesh(mesh.vertices, sides_of(facets)[0]), ROUNDING * mesh.size)


def _is_single(points: np.ndarray) -> bool:
    """Whether the digits beyond single precision, if there are any, say nothing."""
    return bool(
        ((points.astype(np.float32) == points) | (abs(significant(points, 9) - points) <= 1e-15 * abs(points))).all()
    )


def _is_text(data: bytes) -> bool:
    """The header of a binary file may start with `solid` too, but its count has a zero byte, or fits its size."""
    return b"\0" not in data[:HEADER] and len(data) != HEADER + _count(data) * FACET.itemsize


def _count(data: bytes) -> int:
    return int.from_bytes(data[HEADER - 4 : HEADER], "little")


def _binary(data: bytes) -> np.ndarray:
    count, room = _count(data), (len(data) - HEADER) // FACET.itemsize
    if room < 0:
        raise damaged("it ends within its header")
    if count > room:
        raise damaged(f"it should have {count:,} facets, and has room for {room:,}")
    count = count or room  # some programs leave it at 0
    if count < room and data[HEADER + count * FACET.itemsize :].strip(b"\0 \r\n"):  # else a shell may go unread
        raise damaged(f"it should have {count:,} facets, and goes on after them")
    check_count(count, MAX_FACETS, "facets", SMALLER)
    return np.frombuffer(data, FACET, count, HEADER)["corners"].reshape(-1, 3)


def _text(data: bytes) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The corners, and the facets of each solid. Of several, one without a name is known by its number."""
    lower = data.lower()
    if not re.match(rb"(\xef\xbb\xbf)?\s*solid", lower):
        raise Refusal("is not an STL file", "export it as STL, or give it the suffix of its format")
    marks = list(re.finditer(rb"solid[^\r\n]*", lower))
    ending = [lower[max(mark.start() - 4, 0) : mark.start()].rstrip(b" \t").endswith(b"end") for mark in marks]
    check_count(ending.count(False), MAX_NAMES, "solids", "export it as one solid, or as binary")
    check_count(lower.count(b"endloop"), MAX_FACETS, "facets", SMALLER)
    if not ending[-1]:
        raise damaged("it does not end with `endsolid`")
    names, lines, counts = [], [], []
    for mark, following, ends in zip(marks, marks[1:], ending, strict=False):
        found = re.findall(rb"vertex([^\r\n]*)", own := lower[mark.end() : following.start()])
        if len(found) != 3 * own.count(b"endloop") or (ends and found):
            raise damaged("a facet does not have three vertices, or is in no solid")
        if found:
            names.append(name_in(data[mark.start() + 5 : mark.end()]))
            lines += found
            counts.append(len(found) // 3)
    try:
        corners = np.loadtxt(io.BytesIO(b"\n".join([b"0 0 0", *lines])), comments=None, ndmin=2)[1:]
    except ValueError:
        corners = np.empty(0)
    if corners.shape != (len(lines), 3):
        raise damaged("a vertex does not have three numbers")
    if len(names) > 1:
        names = [name or str(place) for place, name in enumerate(names, 1)]
    known = {name: place for place, name in enumerate(dict.fromkeys(names))}
    rows = groups(np.repeat([known[name] for name in names], counts).astype(int))
    return corners, {name: rows[place] for name, place in known.items()}

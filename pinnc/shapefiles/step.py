"""STEP files. Netgen meshes them in a process of its own, since it prints, and may crash or hang on a damaged file."""

import functools
import importlib.util
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

import numpy as np

from pinnc.geometry.mesh import Mesh, lattice
from pinnc.geometry.simplices import area_vectors, sides_of
from pinnc.shapefiles.contents import Contents, Refusal, check_coordinates, damaged, near
from pinnc.shapefiles.curving import REFERENCE, Faces, curved, edges_of, follows_faces, pointed
from pinnc.shapefiles.facets import distinct, groups, taken, turned, uncancelled, with_names
from pinnc.shapefiles.shells import shells
from pinnc.shapefiles.solids import enclosed
from pinnc.shapefiles.steptext import SMALLER, Survey, survey

MAX_BYTES = 100_000_000
MAX_CURVED_FACETS = 200_000
SECONDS = 120
MESHER = str(Path(__file__).with_name("mesher.py"))
ENOUGH = 5e-5  # an error for which no finer mesh is tried
FEW = 5_000  # facets, beyond which a finer mesh is tried only if there is none
REPAIR = "repair or simplify the part, or export it as STL"


class _Fineness(NamedTuple):
    per_radian: float  # facets along a curve
    grading: float  # how quickly they may grow away from it
    across_gaps: float  # facets across a narrow face, such as the end of a thin tube


FINENESSES = _Fineness(2, 0.9, 0), _Fineness(2.5, 0.9, 0.3), _Fineness(4, 0.5, 1)  # the next is tried if one fails


class _Unmeshed(Refusal):
    """A finer mesh may succeed."""


def read(data: bytes) -> Contents:
    if importlib.util.find_spec("netgen") is None:
        hint = 'install the extra `cad` with `pip install "pinnc[cad]"`, or in a checkout `pip install ".[cad]"`'
        raise Refusal("is a STEP file, and reading one needs Netgen", hint)
    surveyed, deadline = survey(data), time.monotonic() + SECONDS
    results, faults = [], []
    for fineness in FINENESSES:
        try:
            results.append(last := _contents(_meshed(surveyed, fineness, deadline)))
        except _Unmeshed as fault:
            faults.append(fault)
            if fault.hint == SMALLER:
                break
        else:
            if last.whole.error <= ENOUGH or len(last.whole.facets) > FEW:
                break
    if not results:
        raise faults[-1]
    return min(results, key=lambda one: one.whole.error)


def _meshed(surveyed: Survey, fineness: _Fineness, deadline: float) -> Faces:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "part.step").write_bytes(surveyed.text)
        task, places = Path(folder, "task.npz"), lattice(2, REFERENCE)
        np.savez(task, places=places, order=REFERENCE, limit=MAX_CURVED_FACETS, **fineness._asdict())
        command, left = [sys.executable, "-P", MESHER], deadline - time.monotonic()
        try:
            ended = subprocess.run(command, cwd=folder, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, timeout=left)
        except subprocess.TimeoutExpired:
            raise _Unmeshed(f"could not be meshed in {SECONDS} s", SMALLER) from None
        if not Path(folder, "begun").exists():
            raise Refusal("has no solid or surface that can be read", "export it again, as AP203, AP214 or AP242")
        if ended.returncode:
            raise _Unmeshed("has a shape that could not be meshed", REPAIR)
        with np.load(Path(folder, "part.npz")) as arrays:
            found = Faces(**arrays)
    if found.solids < surveyed.solids:
        raise damaged("one of its solids is not closed, or cannot be read")
    if len(found.facets) > MAX_CURVED_FACETS:
        raise _Unmeshed(f"needs {len(found.facets):,} curved facets, and the limit is {MAX_CURVED_FACETS:,}", SMALLER)
    check_coordinates(found.points)
    lengths = {name: getattr(found, name) / surveyed.unit for name in ("points", "curves", "tips")}
    return found._replace(**lengths, areas=found.areas / surveyed.unit**2)


def _contents(found: Faces) -> Contents:
    if not (good := follows_faces(found)).all():
        own = found.facets[~good[found.faces], 0]
        place = f", {near(found.points[own[0]])}" if len(own) else ""
        raise _Unmeshed(f"has a face that could not be meshed{place}", REPAIR)
    mesh, sides = _in_plane(found) if found.plane else _in_space(pointed(found))
    if not found.plane and not found.solids:
        return Contents(enclosed(shells(mesh)), {})
    built = functools.partial(_around, mesh, sides)
    names = dict.fromkeys(found.body_names.tolist())
    bodies = {name: functools.partial(built, found.body_pieces[found.body_names == name]) for name in names}
    return Contents(built(np.arange(sides.max() + 1)), bodies)


def _in_space(found: Faces) -> tuple[Mesh, np.ndarray]:
    mesh = curved(found.points, found.facets, found.curves, found.faces)
    return replace(mesh, boundaries=_rows_by_name(found.face_names[found.faces])), found.sides[found.faces]


def _in_plane(found: Faces) -> tuple[Mesh, np.ndarray]:
    """The edges of triangles that lie on the edges of faces. One between two faces is there twice."""
    mesh = Mesh(found.points, found.facets, found.curves)
    mesh = turned(mesh, area_vectors(found.points[found.facets])[:, 2] < 0)
    edges, parents = sides_of(mesh.facets)
    first, kinds = distinct(np.sort(np.vstack([found.segments, edges]), axis=1))
    segments = first[kinds[len(found.segments) :]]
    rows = np.flatnonzero(segments < len(found.segments))
    assert mesh.curves is not None
    reference = edges_of(mesh.curves, lattice(1, REFERENCE)[:, 1])[rows, :, :2]
    mesh = curved(found.points[:, :2], edges[rows], reference, found.edges[segments[rows]])
    named = {name: found.segments[own] for name, own in _rows_by_name(found.edge_names[found.edges]).items()}
    return with_names(mesh, named), found.sides[found.faces[parents[rows]]]


def _rows_by_name(names: np.ndarray) -> dict[str, np.ndarray]:
    known, labels = np.unique(names, return_inverse=True)
    return {str(known[label]): rows for label, rows in groups(labels).items() if known[label]}


def _around(mesh: Mesh, sides: np.ndarray, pieces: np.ndarray) -> Mesh:
    """`sides` has the pieces behind each facet and before it."""
    behind, before = np.isin(sides, pieces).T
    rows = np.flatnonzero(behind != before)
    mesh = turned(taken(mesh, rows), before[rows])
    if mesh.space == 2:
        return taken(mesh, uncancelled(mesh.facets))
    edges = sides_of(mesh.facets)[0]
    if len(loose := uncancelled(edges)):
        raise _Unmeshed(f"has faces that do not close, {near(mesh.vertices[edges[loose[0], 0]])}", REPAIR)
    return mesh

"""A program that meshes the faces of a STEP file with Netgen. It imports nothing from pinnc, so that it starts quickly.

In its folder it finds `part.step` and `task.npz`, and it leaves `part.npz`, with the arrays of `curving.Faces`.
It leaves `begun` as soon as it has read a face.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

SIZE = 16.0  # about which a part is scaled, since Netgen's tolerances are absolute
TIP = 0.02  # of a cone's side, cut off its tip
CAP = "\ttip"  # the name of the face that the cut leaves
UNNAMED = ("", "NONE", "default")


def main() -> None:
    from netgen import meshing, occ

    task, read = np.load("task.npz"), occ.OCCGeometry("part.step")
    if not len(read.shape.faces):
        return
    Path("begun").touch()
    lower, upper = _box(read.shape)
    scale = 2.0 ** np.rint(np.log2(SIZE / np.linalg.norm(upper - lower)))
    shape, rank = read.shape.Scale((0, 0, 0), scale), 3 if len(read.shape.solids) else 2
    bodies, names = _bodies(shape, rank), [_names(one) for one in _bodies(read.shape, rank)]
    for name, part in _parts(read.GetAssemblyTree()) if rank == 3 and len(bodies) > 1 else ():
        for place in _matching(part.solids, read.shape.solids):
            names[place] += [name] * (name not in names[place])
    plane = rank == 2 and max(abs(lower[2]), abs(upper[2])) < 1e-5 * np.linalg.norm(upper - lower)
    tips = [list(_tips(one)) if rank == 3 else [] for one in bodies]
    if rank == 2 and not plane:
        bodies, glued = [], occ.Sew(bodies)
    else:
        bodies = [_blunted(one, own) for one, own in zip(bodies, tips, strict=True)]
        glued = occ.Glue(bodies) if len(bodies) > 1 else bodies[0]
    geometry = occ.OCCGeometry(glued)
    mesh = geometry.GenerateMesh(
        curvaturesafety=float(task["per_radian"]),
        grading=float(task["grading"]),
        closeedgefac=float(task["across_gaps"]) or None,
        segmentsperedge=0.3,
        perfstepsend=meshing.MeshingStep.MESHSURFACE,
    )
    facets, segments = mesh.Elements2D().NumPy(), mesh.Elements1D().NumPy()
    places = np.ascontiguousarray(task["places"][:, :2])
    curves = np.zeros((len(facets) * (len(facets) <= task["limit"]), len(places), 3))
    if len(curves):
        mesh.Curve(int(task["order"]))
        mesh.CalcElementMapping(places, curves)
    faces, pieces = list(geometry.faces), list(geometry.faces if plane else geometry.solids)
    sides = [(one.domin - 1, one.domout - 1) for one in mesh.FaceDescriptors()]
    if len(bodies) > 1 and not plane:
        names = [own or [str(number)] for number, own in enumerate(names, 1)]
    named = [(name, piece) for piece, own in enumerate(_owners(pieces, bodies)) for one in own for name in names[one]]
    np.savez(
        "part.npz",
        points=mesh.Coordinates() / scale,
        facets=facets["nodes"].astype(int) - 1,
        curves=curves / scale,
        faces=facets["index"].astype(int) - 1,
        face_names=np.array(["".join(_names(one)) for one in faces]),
        areas=np.array([one.mass for one in faces]) / scale**2,
        caps=np.array([one.name == CAP for one in faces]),
        tips=np.reshape([_xyz(tip) for own in tips for tip, _ in own], (-1, 3)) / scale,
        sides=np.array([(face, -1) for face in range(len(faces))] if plane else sides),
        segments=segments["nodes"][:, :2].astype(int) - 1,
        edges=segments["index"].astype(int) - 1,
        edge_names=np.array(["".join(_names(one)) for one in geometry.edges]),
        body_names=np.array([name for name, _ in named], str),
        body_pieces=np.array([piece for _, piece in named], int),
        solids=len(read.shape.solids),
        plane=plane,
    )


def _xyz(point: Any) -> np.ndarray:
    return np.array([point.x, point.y, point.z])


def _box(shape: Any) -> np.ndarray:
    return np.array([_xyz(corner) for corner in shape.bounding_box])


def _bodies(shape: Any, rank: int) -> list[Any]:
    return list(shape.solids if rank == 3 else shape.faces)


def _names(shape: Any) -> list[str]:
    try:
        name = (shape.name or "").strip()
    except UnicodeDecodeError as fault:  # older programs write Latin-1
        name = fault.object.decode("latin-1").strip()
    return [] if name in UNNAMED or name.startswith("Open CASCADE") else [name]


def _parts(node: Any) -> Iterator[tuple[str, Any]]:
    """The named parts of an assembly."""
    for child in node.children:
        yield from _parts(child)
    if node.shape is not None and not node.children:
        yield from ((name, node.shape) for name in _names(node))


def _matching(shapes: Any, among: Any) -> list[int]:
    """Those `among` some that have the centre and the measure of one of the `shapes`."""
    given, others = (
        np.reshape([(*_xyz(one.center), one.mass ** (1 / 3)) for one in own], (-1, 4)) for own in (shapes, among)
    )
    gaps = abs(others[:, None] - given).max(axis=2).min(axis=1, initial=np.inf)
    return np.flatnonzero(gaps <= 1e-6 * others[:, 3]).tolist()


def _owners(pieces: list[Any], bodies: list[Any]) -> Iterator[list[int]]:
    """The bodies in which each piece lies. Gluing cuts those that overlap."""
    boxes = np.reshape([_box(one) for one in bodies], (-1, 2, 3))
    for piece in pieces:
        centre = _xyz(piece.center)
        around = np.flatnonzero(((boxes[:, 0] - 1e-6 <= centre) & (centre <= boxes[:, 1] + 1e-6)).all(axis=1)).tolist()
        same = [around[place] for place in _matching([piece], [bodies[one] for one in around])]
        yield same or [one for one in around if _measure(piece * bodies[one]) > piece.mass / 2]


def _measure(shape: Any) -> float:
    return sum(one.mass for one in list(shape.solids) or shape.faces)


def _tips(solid: Any) -> Iterator[tuple[Any, float]]:
    """The tip of each cone, and the length of its side. A sphere too has edges without length, but no straight side."""
    from netgen import occ

    for face in solid.faces:
        for tip in (edge.vertices[0].p for edge in face.edges if edge.mass < 1e-9):
            sides = [side for vertex in face.vertices if (side := vertex.p - tip).Norm() > 1e-6]
            if sides and all(face.Distance(occ.Vertex(tip + 0.5 * side)) < 1e-6 for side in sides):
                yield tip, min(side.Norm() for side in sides)


def _blunted(solid: Any, tips: list[tuple[Any, float]]) -> Any:
    """Netgen cannot mesh the tip of a cone, so a small ball is cut away there. `curving` puts the tip back."""
    from netgen import occ

    for tip, side in tips:
        ball = occ.Sphere(tip, TIP * side)
        ball.faces.name = CAP
        solid = (solid - ball).solids[0]
    return solid


if __name__ == "__main__":
    main()

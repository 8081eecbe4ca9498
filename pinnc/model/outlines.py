"""Shapes that files hold: the corners of a polygon, and the bodies of a STEP, STL or Gmsh file."""

import numpy as np

from pinnc.diagnostics import error, suggest
from pinnc.geometry import Mesh
from pinnc.geometry.faults import crossing_edge
from pinnc.geometry.shapes import Point
from pinnc.model.data import read_file
from pinnc.model.limits import MAX_CORNERS
from pinnc.model.problem import GeometryContents
from pinnc.model.scope import Scope
from pinnc.syntax import tree

SHOWN_NAMES = 12


def read_outline(scope: Scope, path: tree.String) -> list[Point]:
    """The rows of the columns named after two coordinates, or `x` and `y`, or else of the only two columns."""
    declared = scope.names.declared
    extents = (declared[name].node for name in scope.names.of_kind("coordinate"))
    groups = [[name.text for name in extent.names] for extent in extents if isinstance(extent, tree.Extent)]
    pairs = [*(group[:2] for group in groups if group[1:]), ["x", "y"]]
    file = read_file(scope, path, dict.fromkeys(name for pair in pairs for name in pair), unnamed=True)
    names = next((pair for pair in pairs if all(map(file.has, pair))), list(file.header))
    if len(names) == 3 and not np.ptp(file.column(names[2])):
        names = names[:2]  # a plane outline, saved with its height
    if len(names) != 2:
        hint = f"keep two columns, or name those of the corners `{pairs[0][0]}` and `{pairs[0][1]}`"
        message = f"an outline needs 2 columns, and the file has {len(names)}"
        raise file.origin.fault(message, hint, file.header_line)
    if not 3 <= file.rows <= MAX_CORNERS + 1:
        message = f"a polygon has 3 to {MAX_CORNERS:,} corners, and the file has {file.rows:,}"
        raise file.origin.fault(message, "give one row for each corner, in their order around the outline")
    corners = np.column_stack([file.column(name) for name in names])
    if (edge := crossing_edge(corners)) is not None:
        hint = "list the corners of one outline in their order; take a hole away as a polygon of its own"
        raise file.origin.fault("the edge that starts here crosses or touches another", hint, file.lines[edge])
    return list(map(tuple, corners.tolist()))


def read_body(scope: Scope, path: tree.String, body: tree.String | None = None) -> Mesh:
    from pinnc.shapefiles import read_geometry  # slow to import

    if path.columns:
        raise error("a geometry file has no columns", path.columns[0].span, "remove `columns (...)`")
    scope.files[path.text] = None
    if path.text not in scope.geometries:
        scope.geometries[path.text] = read_geometry(scope.inputs.named(path.text, path.span), path.text, path.span)
    file = scope.geometries[path.text]
    if body is None:
        return file.whole
    if body.text not in file.bodies:
        names = ", ".join(f"`{name}`" for name in list(file.bodies)[:SHOWN_NAMES])
        hint = f"its bodies are {names}{', ...' * (len(file.bodies) > SHOWN_NAMES)}"
        if body.text in file.whole.boundaries:
            hint = f'that is a boundary; write `on boundary("{body.text}")`'
        elif not file.bodies:
            hint = f'it names no bodies; write `geometry("{path.text}")` for all of it'
        elif close := suggest(body.text, file.bodies):
            hint += f"; {close}"
        raise error(f"`{path.text}` has no body named `{body.text}`", body.span, hint)
    return file.bodies[body.text]


def contents(scope: Scope) -> tuple[GeometryContents, ...]:
    """Of each geometry file that was read."""
    found = []
    for name, file in scope.geometries.items():
        mesh = file.whole
        nodes = mesh.vertices if mesh.curves is None else mesh.curves.reshape(-1, mesh.space)
        lower, upper = (tuple((end + 0.0).tolist()) for end in (nodes.min(axis=0), nodes.max(axis=0)))
        found.append(GeometryContents(name, lower, upper, tuple(file.bodies), tuple(mesh.boundaries)))
    return tuple(found)

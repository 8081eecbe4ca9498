"""Values on a mesh of the true shape, as VTK's unstructured grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pinnc.results import meshes
from pinnc.results.export.grids import require_points
from pinnc.results.outputs import plain_names
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section

CELLS = {1: ("line", meshes.boxes), 2: ("triangle", meshes.triangles), 3: ("hexahedron", meshes.boxes)}


def write_vtu(path: Path, quantities: Sequence[Quantity], section: Section, count: int) -> None:
    """The section's axes are VTK's x, y and z. Every coordinate is point data too, under its own name."""
    import meshio

    kind, mesher = CELLS[len(section.axes)]
    mesh = mesher(section, count)
    require_points(mesh.at)
    titles = [coordinate.name for coordinate in quantities[0].problem.coordinates] + [one.text for one in quantities]
    arrays = [*mesh.at.T, *(_attribute(quantity, mesh.at) for quantity in quantities)]
    data = dict(zip(plain_names(titles), arrays, strict=True))  # meshio does not escape names in its XML
    meshio.write(path, meshio.Mesh(_in_space(mesh.at[:, section.axes]), [(kind, mesh.cells)], data), "vtu")


def _attribute(quantity: Quantity, at: np.ndarray) -> np.ndarray:
    values = quantity.where_defined(at)
    return values[:, 0] if values.shape[1] == 1 else _in_space(values)


def _in_space(vectors: np.ndarray) -> np.ndarray:
    """ParaView takes only three components for a point or an arrow."""
    return np.pad(vectors, [(0, 0), (0, max(0, 3 - vectors.shape[1]))])

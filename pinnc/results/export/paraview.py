"""Values on a mesh of the true shape, as VTK's unstructured grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pinnc.results.bodies import Body
from pinnc.results.export.grids import require_points
from pinnc.results.meshes import Mesh, meshed
from pinnc.results.outputs import plain_names
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section

CELLS = {2: "line", 3: "triangle", 4: "tetra", 6: "wedge", 8: "hexahedron"}  # by their corners
FACETS = 2**15  # that stand in for curved walls


def write_vtu(path: Path, quantities: Sequence[Quantity], section: Section, count: int) -> None:
    """The section's axes are VTK's x, y and z. Every coordinate is point data too, under its own name.

    Each body has points of its own, so that a jump shows, and each cell has the number of its body, from 1.
    """
    import meshio

    parts = list(zip(section.bodies or [None], meshed(section, count, FACETS), strict=True))
    mesh = Mesh.joined([one for _, one in parts])
    require_points(mesh.at)
    titles = [coordinate.name for coordinate in quantities[0].problem.coordinates] + [one.text for one in quantities]
    arrays = [*mesh.at.T, *(_attribute(quantity, parts) for quantity in quantities)]
    data = dict(zip(plain_names(titles), arrays, strict=True))  # meshio does not escape names in its XML
    numbers = np.repeat(np.arange(len(parts), dtype=np.int32) + 1, [len(one.cells) for _, one in parts])
    cells = [(CELLS[mesh.cells.shape[1]], mesh.cells)]
    meshio.write(path, meshio.Mesh(_in_space(mesh.at[:, section.axes]), cells, data, {"body": [numbers]}), "vtu")


def _attribute(quantity: Quantity, parts: Sequence[tuple[Body | None, Mesh]]) -> np.ndarray:
    plain = len(parts) == 1 and quantity.fills(parts[0][0])
    values = np.vstack([quantity.in_body(body, mesh.at if plain else mesh.probes) for body, mesh in parts])
    return values[:, 0] if values.shape[1] == 1 else _in_space(values)


def _in_space(vectors: np.ndarray) -> np.ndarray:
    """ParaView takes only three components for a point or an arrow."""
    return np.pad(vectors, [(0, 0), (0, max(0, 3 - vectors.shape[1]))])

"""Reads files that a test has made, and measures what they hold."""

import numpy as np
import pytest

from pinnc.diagnostics import PinncError, Source, SourceSpan
from pinnc.geometry.simplices import area_vectors, measures
from pinnc.inputfile import InputFile
from pinnc.shapefiles import read_geometry

SPAN = SourceSpan(Source("part.pinn", "\ndomain (x, y, z) in geometry(...)\n"), 2, 21, 2, 34)


def read(folder, name, data):
    """The copy has another name, as it has in a run folder."""
    (path := folder / "copy").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_geometry(InputFile(path), name, SPAN)


def refusal(folder, name, data):
    with pytest.raises(PinncError) as caught:
        read(folder, name, data)
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.span == SPAN
    assert diagnostic.hint
    assert f"`{name}`" in diagnostic.message
    return str(caught.value)


def measured(mesh):
    """The volume by the divergence theorem, which needs outward facets, and the area. Curves are extrapolated."""

    def flat(parts):
        vertices, facets = mesh.divided(parts)
        corners = vertices[facets]
        return np.array([np.vecdot(corners[:, 0], area_vectors(corners)).sum() / mesh.space, measures(corners).sum()])

    return tuple(flat(1) if mesh.curves is None else (4 * flat(8) - flat(4)) / 3)


def area(mesh, name):
    return measured(mesh.boundary(name))[1]


def corners_of(mesh):
    return set(map(tuple, mesh.vertices.tolist()))

"""Code for whether a point lies in a closed shape.

A point on a wall may be in a combined shape or not, so the open shape is asked about probes all around it.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy

from pinnc.codegen.graph import Code, call, code
from pinnc.codegen.names import Namespace
from pinnc.codegen.printer import operation
from pinnc.geometry import (
    Ball,
    Box,
    Difference,
    Domain,
    Extrusion,
    Implicit,
    Intersection,
    Mapped,
    Mesh,
    Polygon,
    Shape,
    Union,
)
from pinnc.geometry.membership import surroundings
from pinnc.geometry.shapes import dimension, leaves
from pinnc.geometry.transforms import rotation
from pinnc.model.formulas import from_formula
from pinnc.model.inside import reaches_boundary

NEAR = 1e-9  # of the domain's size, from a point to its probes
FAR = 3e-6  # the same, for a point that rounding has put outside the domain
MOST_EDGES = 20_000  # of an outline that is written into a module
MOST_CROSSINGS = 400_000  # in its table: the number of edges, times the most that one line crosses


@dataclass
class Shapes:
    """Gathers what the code needs: `arrays` by name, and the tests that only the `host` can make."""

    domain: Domain
    names: Namespace
    arrays: dict[str, tuple[str, np.ndarray]] = field(default_factory=dict)  # each with a function to apply, or ""
    host: dict[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)

    def holds(self, shape: Shape, point: Sequence[Code]) -> Code:
        around = self.domain.shape if reaches_boundary(self.domain, shape) else None
        if not all(map(_is_written, itertools.chain(leaves(shape), leaves(around) if around else ()))):
            name = hashlib.sha256(repr((shape, self.domain)).encode()).hexdigest()[:16]
            self.host[name] = functools.partial(_on_host, self.domain, shape, around)
            return call("ask_host", code(repr(name)), *point)
        offsets = self._array("probes", _probes(self.domain, bool(around)).T)
        probes = [call("probed", x, code(f"{offsets}[{axis}]")) for axis, x in enumerate(point)]
        if around:
            return call("closed_within", self._open(shape, probes), self._open(around, probes))
        return call("closed", self._open(shape, probes))

    def _array(self, kind: str, values: np.ndarray, function: str = "") -> str:
        name = self.names.of((kind, values.shape, values.tobytes()), kind)
        self.arrays[name] = function, values
        return name

    def _open(self, shape: Shape, point: Sequence[Code]) -> Code:
        match shape:
            case Box() | Ball():
                return self._any([shape], point)
            case Union(parts):
                return self._any(parts, point)
            case Intersection(parts):
                return _joined("jnp.logical_and", [self._open(part, point) for part in parts])
            case Difference(kept, removed):
                outside = call("jnp.logical_not", self._open(removed, point))
                return call("jnp.logical_and", self._open(kept, point), outside)
            case Extrusion(base, box):
                first = dimension(base)
                return call("jnp.logical_and", self._open(base, point[:first]), self._open(box, point[first:]))
            case Mapped(own, matrix, shift):
                inverse = np.linalg.inv(matrix)
                rows = self._array("unmapping", np.column_stack([inverse, -inverse @ shift]))
                return self._open(own, [call("affine", code(f"{rows}[{axis}]"), *point) for axis in range(len(point))])
            case Implicit(level, box):
                values = {sympy.Symbol(f"axis {axis}", real=True): x for axis, x in enumerate(point)}
                negative = sympy.Lt(from_formula(level, list(values)), 0, evaluate=False)
                return call("jnp.logical_and", self._open(box, point), _closed_form(negative, values))
        return self._any([shape], point)

    def _any(self, parts: Sequence[Shape], point: Sequence[Code]) -> Code:
        """Boxes and balls are rows of one array, however many there are."""
        rows = {
            "boxes": [np.transpose([part.lower, part.upper]) for part in parts if isinstance(part, Box)],
            "balls": [(*part.centre, part.radius) for part in parts if isinstance(part, Ball)],
        }
        tests = [
            call(f"in_{kind}", code(self._array(kind, np.array(own, float))), *point)
            for kind, own in rows.items()
            if own
        ]
        for part in parts:
            if isinstance(part, Polygon | Mesh):
                tests.append(call("in_outline", code(self._array("outline", _edges(part), "slabs")), *point))
            elif not isinstance(part, Box | Ball):
                tests.append(self._open(part, point))
        return _joined("jnp.logical_or", tests)


def _joined(function: str, tests: list[Code]) -> Code:
    return functools.reduce(functools.partial(call, function), tests)


def _closed_form(expression: sympy.Basic, values: dict[sympy.Symbol, Code]) -> Code:
    @functools.cache
    def visit(node: sympy.Basic) -> Code:
        if isinstance(node, sympy.Piecewise):
            (value, condition), *others = node.args
            return call("jnp.where", visit(condition), visit(value), visit(sympy.Piecewise(*others)))
        return values.get(node) or operation(node, visit)

    return visit(expression)


def _edges(shape: Polygon | Mesh) -> np.ndarray:
    mesh = shape.mesh if isinstance(shape, Polygon) else shape
    return mesh.vertices[mesh.facets].reshape(-1, 4)


def _is_written(leaf: Shape) -> bool:
    if isinstance(leaf, Mesh) and (leaf.space != 2 or leaf.sags.any()):
        return False
    if not isinstance(leaf, Polygon | Mesh):
        return True
    low, high = np.sort(np.sort(_edges(leaf)[:, 1::2], axis=1), axis=0).T
    crossings = np.searchsorted(low, low, side="right") - np.searchsorted(high, low, side="right")
    return len(low) <= MOST_EDGES and len(low) * crossings.max() <= MOST_CROSSINGS


def _probes(domain: Domain, far: bool) -> np.ndarray:
    """(probes, space): the near ones, and then as many far ones in between. None lies along a likely wall."""
    space, turns = domain.space, (0.37, 0.37 + np.pi / 8)
    corners = np.array(list(itertools.product((-1, 1), repeat=min(space, 3)))) / np.sqrt(space)
    directions = np.vstack([corners[:, np.arange(space) % 3], np.eye(space), -np.eye(space)])
    matrices = [
        rotation(turn, (1, 2, 3) if space == 3 else None) if space in (2, 3) else np.eye(space) for turn in turns
    ]
    rings = [reach * directions @ matrix for reach, matrix in zip((NEAR, FAR), matrices, strict=True)]
    return np.vstack(rings[: 1 + far]) * domain.frame.size[:space]


def _on_host(domain: Domain, shape: Shape, around: Shape | None, points: np.ndarray) -> np.ndarray:
    """By the walls near each point, which is quicker than by probes."""
    at, frame = points.reshape(-1, domain.space).astype(float), Domain(domain.shape).frame
    found = surroundings(shape, frame, at, frame.margin(NEAR))[0]
    if around:
        rows = np.flatnonzero(~found)
        rows = rows[~surroundings(around, frame, at[rows], frame.margin(NEAR))[0]]
        found[rows] = surroundings(shape, frame, at[rows], frame.margin(FAR))[0]
    return found.reshape(points.shape[:-1])

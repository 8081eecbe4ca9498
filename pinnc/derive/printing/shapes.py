"""Shapes as syntax trees."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy

from pinnc.derive.printing.numerals import exact
from pinnc.diagnostics import Source
from pinnc.geometry import Ball, Box, Difference, Extrusion, Implicit, Intersection, Mapped, Mesh, Polygon, Shape, Union
from pinnc.geometry.shapes import hull
from pinnc.model.chart import Chart
from pinnc.model.formulas import from_formula
from pinnc.syntax import parse_expression, tree

ROUNDING = 1e-14  # in the entries of a turn


def parsed(text: str) -> tree.Expression:
    return parse_expression(Source("<region>", text))


def call(name: str, *arguments: tree.Expression) -> tree.Expression:
    return tree.Call(tree.Name(name), arguments)


@dataclass(frozen=True)
class Shapes:
    """Spells the shapes of the fixed domain of a `chart` in the user's coordinates."""

    coordinates: tuple[sympy.Symbol, ...]
    spelled: Callable[[sympy.Basic], tree.Expression]
    chart: Chart
    names: Mapping[Shape, str]

    def position(self, axis: int, value: float) -> tree.Expression:
        return self.spelled(sympy.expand_mul(self.chart.position(self.coordinates[axis], exact(value))))

    def shape(self, shape: Shape) -> tree.Expression:
        if shape in self.names:
            return tree.Name(self.names[shape])
        match shape:
            case Difference(kept, removed):
                return tree.Sum((self.shape(kept), self.shape(removed)), ("-",))
            case Intersection((kept, Implicit(_, box) as cut)) if not self.chart.stretches and _holds(box, kept):
                return self._cut(kept, cut)
            case Union(parts) | Intersection(parts):
                kind, operator = (tree.Sum, "|") if isinstance(shape, Union) else (tree.Product, "&")
                spelled = tuple(map(self.shape, parts))
                return kind(spelled, (operator,) * (len(parts) - 1)) if parts[1:] else spelled[0]
            case Box(lower, upper):
                return call("box", self._point(lower), self._point(upper))
            case Polygon(vertices):
                return call("polygon", *map(self._point, vertices))
        space = self.coordinates[: len(hull(shape)[0])]
        scales = list(map(self.chart.scale, space))
        if isinstance(shape, Ball) and len(set(scales)) == 1:
            radius = self.spelled(scales[0] * exact(shape.radius))
            return call("disk" if len(space) == 2 else "ball", self._point(shape.centre), radius)
        if self.chart.stretches:
            offsets = [self.chart.position(x, sympy.S.Zero) for x in space]
            return self._moved(self._scaled(replace(self, chart=Chart.plain()).shape(shape), scales), offsets)
        match shape:
            case Implicit(_, box):
                return self._cut(box, shape)
            case Extrusion(base, Box((bottom,), (top,))):
                return call("extrude", self.shape(base), self._number(bottom), self._number(top))
            case Mesh(text=text, placement=placement):
                return (
                    parsed(text)
                    if placement is None
                    else self._placed(parsed(text), placement[:, :-1], placement[:, -1])
                )
        assert isinstance(shape, Mapped)
        return self._mapped(shape.shape, np.array(shape.matrix), np.array(shape.shift))

    def _mapped(self, own: Shape, matrix: np.ndarray, shift: np.ndarray) -> tree.Expression:
        match own:
            case Ball((_, _) as centre, radius) if _is_diagonal(matrix):
                radii = map(self._number, radius * abs(matrix.diagonal()))
                return call("ellipse", self._point(matrix @ centre + shift), *radii)
            case Extrusion(Ball(centre, radius), Box(lower, upper)) if _is_diagonal(matrix.T @ matrix):
                width, depth, _ = np.linalg.norm(matrix, axis=0)
                if abs(width - depth) <= ROUNDING * width:
                    ends = (self._point(matrix @ (centre + end) + shift) for end in (lower, upper))
                    return call("cylinder", *ends, self._number(float(f"{radius * width:.15g}")))
        return self._placed(self.shape(own), matrix, shift)

    def _placed(self, shape: tree.Expression, matrix: np.ndarray, shift: np.ndarray) -> tree.Expression:
        """By its singular values, any matrix is a turn, then a stretch along the axes, then a turn."""
        if _is_diagonal(matrix):
            last, factors = np.eye(len(shift)), matrix.diagonal()
        elif _is_diagonal(matrix.T @ matrix):
            last = matrix / (factors := np.linalg.norm(matrix, axis=0))
        else:
            last, factors, first = np.linalg.svd(matrix)
            signs = _mirror(first)
            shape, factors = self._turned(shape, signs[:, None] * first), signs * factors
        signs = _mirror(last)
        shape = self._scaled(shape, [exact(float(f"{factor:.15g}")) for factor in signs * factors])
        return self._moved(self._turned(shape, last * signs), list(map(exact, shift.tolist())))

    def _turned(self, shape: tree.Expression, matrix: np.ndarray) -> tree.Expression:
        from scipy.spatial.transform import Rotation  # slow to import

        if abs(matrix - np.eye(len(matrix))).max() <= ROUNDING:
            return shape
        if len(matrix) == 2:
            return call("rotate", shape, self._number(np.arctan2(matrix[1, 0], matrix[0, 0])))
        turn = Rotation.from_matrix(matrix).as_rotvec()
        return call("rotate", shape, self._number(np.linalg.norm(turn)), self._point(turn / abs(turn).max()))

    def _scaled(self, shape: tree.Expression, factors: list[sympy.Expr]) -> tree.Expression:
        distinct = factors if len(set(factors)) > 1 else factors[:1]
        return shape if distinct == [1] else call("scale", shape, _vector(map(self.spelled, distinct)))

    def _moved(self, shape: tree.Expression, shift: list[sympy.Expr]) -> tree.Expression:
        return shape if set(shift) == {0} else call("translate", shape, _vector(map(self.spelled, shift)))

    def _cut(self, kept: Shape, cut: Implicit) -> tree.Expression:
        negative = sympy.Lt(from_formula(cut.level, self.coordinates), 0, evaluate=False)
        return tree.Restricted(self.shape(kept), None, self.spelled(negative))

    def _number(self, value: float | np.floating) -> tree.Expression:
        return self.spelled(exact(float(value)))

    def _point(self, values: Iterable[float]) -> tree.Expression:
        return _vector(self.position(axis, float(value)) for axis, value in enumerate(values))


def _vector(items: Iterable[tree.Expression]) -> tree.Expression:
    first, *others = items
    return tree.Vector((first, *others)) if others else first


def _holds(box: Box, shape: Shape) -> bool:
    lower, upper = hull(shape)
    return bool((lower >= box.lower).all() and (upper <= box.upper).all())


def _is_diagonal(matrix: np.ndarray) -> bool:
    sizes = np.sqrt(abs(matrix.diagonal()))
    return bool((abs(matrix - np.diag(matrix.diagonal())) <= ROUNDING * np.outer(sizes, sizes)).all())


def _mirror(orthogonal: np.ndarray) -> np.ndarray:
    """The signs of its rows or columns that make it a turn."""
    return np.append(np.sign(np.linalg.det(orthogonal)), np.ones(len(orthogonal) - 1))

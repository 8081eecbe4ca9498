"""Regions and shapes as syntax trees, in the user's own words where those were kept."""

from collections.abc import Callable, Iterable

import sympy

from pinnc import geometry
from pinnc.derive.printing.numerals import exact
from pinnc.diagnostics import Source
from pinnc.geometry import Both, Boundary, Either, Except, Interface, Region, Slice, Where, Whole
from pinnc.model.chart import Chart
from pinnc.model.formulas import from_formula
from pinnc.syntax import parse_expression, tree

Clauses = tuple[tree.Expression | None, tree.Expression | None]  # what follows `on`, and what follows `where`


class Regions:
    def __init__(
        self,
        coordinates: tuple[sympy.Symbol, ...],
        spelled: Callable[[sympy.Basic], tree.Expression],
        chart: Chart | None = None,
    ) -> None:
        """With a `chart`, regions are those of its fixed domain."""
        self._coordinates, self._spelled, self._chart = coordinates, spelled, chart or Chart.plain()

    def _position(self, axis: int, value: float) -> tree.Expression:
        return self._spelled(sympy.expand_mul(self._chart.position(self._coordinates[axis], exact(value))))

    def clauses(self, region: Region | None) -> Clauses:
        match region:
            case None | Whole():
                return None, None
            case Where(part, formula, text):
                on, where = self.clauses(part)
                own = (
                    parsed(text)
                    if text
                    else self._spelled(from_formula(formula, list(map(self._chart.fixed, self._coordinates))))
                )
                return on, tree.And((where, own)) if where else own
        return self._region(region), None

    def _region(self, region: Region) -> tree.Expression:
        match region:
            case Boundary(text=text) | Slice(text=text) if text:
                return parsed(text)
            case Boundary(None):
                return tree.Name("boundary")
            case Boundary(shape) | Interface(shape) if shape:
                return tree.Call(tree.Name(type(region).__name__.lower()), (self._shape(shape),))
            case Slice(axis, value):
                return tree.Compare((self._spelled(self._coordinates[axis]), self._position(axis, value)), ("=",))
            case Both(parts) | Either(parts):
                spelled = tuple(map(self._region, parts))
                return (tree.And if isinstance(region, Both) else tree.Or)(spelled) if spelled[1:] else spelled[0]
            case Except(kept, removed):
                return tree.Except((self._region(kept), self._region(removed)))
        on, where = self.clauses(region)
        return tree.Restricted(on, None, where) if on else where or self._spelled(sympy.true)

    def _shape(self, shape: geometry.Shape) -> tree.Expression:
        def point(values: Iterable[float]) -> tree.Expression:
            items = tuple(self._position(axis, value) for axis, value in enumerate(values))
            return tree.Vector(items) if items[1:] else items[0]

        match shape:
            case geometry.Box(lower, upper):
                return tree.Call(tree.Name("box"), (point(lower), point(upper)))
            case geometry.Ball(centre, radius):
                length = self._spelled(self._chart.scale(self._coordinates[0]) * exact(radius))
                return tree.Call(tree.Name("disk" if len(centre) == 2 else "ball"), (point(centre), length))
            case geometry.Polygon(vertices):
                return tree.Call(tree.Name("polygon"), tuple(map(point, vertices)))
            case geometry.Difference(kept, removed):
                return tree.Sum((self._shape(kept), self._shape(removed)), ("-",))
        kind, operator = (tree.Sum, "|") if isinstance(shape, geometry.Union) else (tree.Product, "&")
        return kind(tuple(map(self._shape, shape.parts)), (operator,) * (len(shape.parts) - 1))


def parsed(text: str) -> tree.Expression:
    return parse_expression(Source("<region>", text))

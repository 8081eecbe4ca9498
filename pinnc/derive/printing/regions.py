"""Regions as syntax trees, in the user's own words where those were kept."""

from collections.abc import Callable, Mapping

import sympy

from pinnc import geometry
from pinnc.derive.printing.shapes import Shapes, call, parsed
from pinnc.formula import Formula
from pinnc.geometry import Both, Boundary, Either, Except, Interface, Region, Slice, Where, Whole
from pinnc.geometry.conditions import shapes_in
from pinnc.geometry.transforms import within
from pinnc.model.chart import Chart
from pinnc.model.formulas import from_formula
from pinnc.syntax import tree

Clauses = tuple[tree.Expression | None, tree.Expression | None]  # what follows `on`, and what follows `where`


class Regions:
    def __init__(
        self,
        coordinates: tuple[sympy.Symbol, ...],
        spelled: Callable[[sympy.Basic], tree.Expression],
        chart: Chart | None = None,
        names: Mapping[geometry.Shape, str] = {},
    ) -> None:
        """With a `chart`, regions are those of its fixed domain."""
        self._coordinates, self._spelled, self._chart = coordinates, spelled, chart or Chart.plain()
        self._shapes = Shapes(coordinates, spelled, self._chart, names)

    def clauses(self, region: Region | None) -> Clauses:
        match region:
            case None | Whole():
                return None, None
            case Where(Interface(first), ("inside", second, *_), text) if not text or text.startswith("interface("):
                return parsed(text) if text else call("interface", self.shape(first), self.shape(second)), None
            case Where(part, formula, text):
                on, where = self.clauses(part)
                own = parsed(text) if text else self._condition(formula)
                return on, tree.And((where, own)) if where else own
        return self._region(region), None

    def _region(self, region: Region) -> tree.Expression:
        match region:
            case Boundary(text=text) | Slice(text=text) if text:
                return parsed(text)
            case Boundary(None):
                return tree.Name("boundary")
            case Boundary(shape) | Interface(shape) if shape:
                return tree.Call(tree.Name(type(region).__name__.lower()), (self.shape(shape),))
            case Slice(axis, value):
                return tree.Compare(
                    (self._spelled(self._coordinates[axis]), self._shapes.position(axis, value)), ("=",)
                )
            case Both(parts) | Either(parts):
                spelled = tuple(map(self._region, parts))
                return (tree.And if isinstance(region, Both) else tree.Or)(spelled) if spelled[1:] else spelled[0]
            case Except(kept, removed):
                return tree.Except((self._region(kept), self._region(removed)))
        on, where = self.clauses(region)
        return tree.Restricted(on, None, where) if on and where else on or where or self._spelled(sympy.true)

    def shape(self, shape: geometry.Shape) -> tree.Expression:
        return self._shapes.shape(shape)

    def _condition(self, formula: Formula) -> tree.Expression:
        match formula:
            case ("inside", shape, *_) if formula == within(shape):
                return call("inside", self.shape(shape))
            case ("not", operand) if any(shapes_in(operand)):
                return tree.Not(self._condition(operand))
            case ("and" | "or" as operation, *operands) if any(shapes_in(formula)):
                return (tree.And if operation == "and" else tree.Or)(tuple(map(self._condition, operands)))
        return self._spelled(from_formula(formula, list(map(self._chart.fixed, self._coordinates))))

"""Gathers the axes of the domain: their intervals and shapes, and the chart of those whose size varies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sympy
from sympy import Symbol

from pinnc.diagnostics import error
from pinnc.geometry import Box, Domain, Shape
from pinnc.geometry.shapes import dimension
from pinnc.model import shapes
from pinnc.model.chart import Chart, Stretch
from pinnc.model.extents import UNEVEN, Trials, stretches
from pinnc.model.faults import Fault
from pinnc.model.lines import Line
from pinnc.model.operands import Operands
from pinnc.model.scope import CoordinateFrame
from pinnc.model.sized import product
from pinnc.syntax import tree


@dataclass
class Axes:
    lowering: Operands
    guess: Callable[[str], float]  # of an unknown, by its name
    radius: Symbol | None  # of a symmetry
    fitted: Chart | None = None  # whose map of the lines is taken over
    count: int = 0  # of the statements that were added
    _ranges: dict[Symbol, tuple[float, float]] = field(default_factory=dict)
    _time: dict[Symbol, tuple[float, float]] = field(default_factory=dict)
    _space: list[Symbol] = field(default_factory=list)
    _parts: list[Shape] = field(default_factory=list)
    _stretches: dict[Symbol, Stretch] = field(default_factory=dict)
    _lines: dict[Symbol, Line] = field(default_factory=dict)

    def add_interval(self, node: tree.Time | tree.RangedParam, name: Symbol) -> None:
        if isinstance(node, tree.RangedParam):
            self._ranges[name] = shapes.lower_interval(self.lowering, node.interval)
        else:
            stated = Box(*zip(shapes.sized_interval(self.lowering, node.interval), strict=True))
            fixed = self._fixed(stated, node.interval, [name])
            assert isinstance(fixed, Box)
            self._time[name] = fixed.lower[0], fixed.upper[0]
        self.count += 1

    def lines(self, node: tree.Extent) -> Shape | None:
        """The fixed box of `[a, inf]`, `[-inf, b]`, `[-inf, inf]` or a power of one. None for any other shape."""
        side = node.shape.base if isinstance(node.shape, tree.Power) else node.shape
        if not isinstance(side, tree.Interval | tree.Vector):
            return None
        parts = side.items if isinstance(side, tree.Vector) else (side.low, side.high)
        if len(parts) != 2 or not any(map(self.lowering.infinite, parts)):
            return None
        lower, upper = map(self.lowering.bound, parts)
        if lower == sympy.oo or upper == -sympy.oo:
            raise error("this interval is empty", side.span, "put the smaller end first, as in `[0, inf]`")
        count = self.lowering.integer(node.shape.exponent) if isinstance(node.shape, tree.Power) else 1
        if count != len(node.names):
            hint = "name a coordinate for each, as in `domain x in [0, inf], y in [-inf, inf]`"
            raise error("each line needs a scalar coordinate of its own", node.span, hint)
        finite = [self.lowering.scope.constants.exact(end) for end in (lower, upper) if not end.is_infinite]
        if None in finite:
            hint = "measure the coordinate from that end, as in `domain x in [0, inf]`"
            raise error("the finite end of a half line must be a constant", side.span, hint)
        ways, centre = (-1,) * (lower == -sympy.oo) + (1,) * (upper == sympy.oo), sympy.Add(*finite)
        names = [Symbol(name.text, real=True) for name in node.names]
        for x in names:
            self._lines[x] = Line(ways, int(x == self.radius and bool(lower > 0)))
            first = Stretch(centre, abs(centre) or sympy.S.One, side.span)
            self._stretches[x] = self.fitted.stretches[x] if self.fitted else first
            if x == self.radius and lower < 0:
                raise error("a radius cannot be negative", side.span, f"write `domain {x} in [0, inf]`")
        return Box(*zip(*(self._lines[x].interval for x in names), strict=True))

    def add_space(self, node: tree.Extent, shape: Shape, names: Sequence[Symbol]) -> None:
        self._parts.append(self._fixed(shape, node.shape, names))
        self._space += names
        line, *others = parts = sorted(self._parts, key=dimension)
        is_prism = isinstance(line, Box) and list(map(dimension, parts)) == [1, 2]
        if others and not is_prism and not all(isinstance(part, Box) for part in parts):
            hint = "write `domain (x, y) in SHAPE, z in [a, b]`, or name all the coordinates with one shape"
            raise Fault("only boxes, or a plane shape and one interval, can be multiplied into a domain", hint)
        for stretch in self._stretches.values():
            if len(self._space) > 1 and any(size.is_Function for size in stretch.sizes):
                hint = (
                    "for a round body, use its radius alone, as in `domain r in [0, s]` with `coordinates spherical(r)`"
                )
                raise error("an end can move with a field only in one space dimension", stretch.span, hint)
        self.count += 1

    def frame(self) -> CoordinateFrame:
        parts, boxes = self._parts, [part for part in self._parts if isinstance(part, Box)]
        if len(parts) == 2 and len(boxes) == 1:
            first = parts[0] is boxes[0]
            parts = [product(parts[first], boxes[0], interval_first=first)]
        elif len(boxes) > 1:
            parts = [Box(sum((box.lower for box in boxes), ()), sum((box.upper for box in boxes), ()))]
        domain = Domain(parts[0] if parts else None, next(iter(self._time.values()), None), (*self._ranges.values(),))
        return CoordinateFrame(domain, (*self._space, *self._time, *self._ranges), self._chart())

    def _chart(self) -> Chart | None:
        scope, sizes = self.lowering.scope, (size for one in self._stretches.values() for size in one.sizes)
        unknowns = frozenset(size for size in sizes if size.name in scope.names.of_kind("unknown"))
        forms = self.fitted.forms if self.fitted else {}
        chart = Chart(dict(self._stretches), scope.closed_form, unknowns, dict(self._lines), forms)
        return chart if self._stretches else None

    def _fixed(self, shape: Shape, node: tree.Expression, names: Sequence[Symbol]) -> Shape:
        if not shapes.varies(shape):
            return shape
        self._stretches |= stretches(shape, names, self._trials(), node.span, self.radius)
        return shapes.in_fixed_domain(shape, node, names, self._chart(), UNEVEN)

    def _trials(self) -> Trials:
        scope = self.lowering.scope
        unknowns = (name for name in scope.names.of_kind("unknown") if name in scope.meanings)
        trials = Trials.of(
            {sympy.Symbol(name, real=True): self.guess(name) for name in unknowns}, self._ranges | self._time
        )
        chart = self._chart()
        return Trials({**trials.columns, **{t: trials.values(chart.position(t)) for t in self._time if chart}})

"""A change of coordinates in an expression: from the user's to those of the fixed domain, or back.

Functions keep their names and their values, so `u(x)` stands for `u` at the same point in either. Regions are always
those of the fixed domain. Along a line, which is mapped only forward, the name goes to what the `Form` leaves.
"""

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.geometry import Box, Domain, Region, Shape
from pinnc.geometry.regions import sliced_axes
from pinnc.geometry.shapes import primitives
from pinnc.model.chart import Chart, Stretch, spelled, stretch_at
from pinnc.model.ends import Ends
from pinnc.model.faults import Fault
from pinnc.model.lines import End, Far
from pinnc.model.nodes import Along, At, Delta, Largest, Over, at, differentiate, is_normal, normal, rebuilt, walk


class Change:
    """Each old coordinate is `offset + scale*new`, with the offset and the scale in terms of the new ones."""

    def __init__(self, chart: Chart, domain: Domain, coordinates: tuple[Symbol, ...], back: bool = False) -> None:
        self.chart, self.domain, self.coordinates, self.back = chart, domain, coordinates, back
        inverse = {x: Stretch(-one.offset / one.scale, 1 / one.scale, one.span) for x, one in chart.stretches.items()}
        self.stretches: Mapping[Symbol, Stretch] = inverse if back else chart.on_fixed_domain
        self.space = coordinates[: domain.space]
        self.ends = Ends(chart, domain, coordinates)
        self._visit = functools.cache(self._changed)

    def __call__(self, expression: sympy.Basic) -> Expr:
        changed = self._visit(sympy.S(expression))
        ends = [] if self.back else [size for size in self.chart.sizes if size.is_Function]
        for read in changed.atoms(At) if ends else ():
            if read.args[2].has(*ends):
                hint = (
                    "read it at an end or at a fixed share of the way, both at the same time, such as "
                    f"`{self.space[0]} = {spelled(self.chart, self.space[0], self.domain.upper[0] / 2)}`; "
                    "`pinnc eval` takes any point"
                )
                raise Fault("a function cannot be read at a fixed place while an end moves with a field", hint)
        return changed

    def old(self, coordinate: Symbol) -> Expr:
        if coordinate not in self.stretches:
            return coordinate
        if coordinate in self.chart.lines:
            return self.chart.position(coordinate)
        offset, scale, _ = self.stretches[coordinate]
        return self.chart.fixed(coordinate) if self.back else offset + scale * coordinate

    def scale(self, coordinate: Symbol) -> Expr:
        if coordinate in self.chart.lines:
            return self.chart.scale(coordinate)
        return self.stretches[coordinate].scale if coordinate in self.stretches else sympy.S.One

    def measure(self, region: Region, variables: Collection[Symbol]) -> Expr:
        """The old measure of a region, for each unit of the new. A moving region is measured instant by instant."""
        pieces = [{self.coordinates[axis] for axis in axes} for axes in sliced_axes(region)]
        free = [x for x in variables if not all(x in piece for piece in pieces)]
        along, lasting = [x for x in free if x in self.space], [x for x in free if x not in self.space]
        if not self.stretches.keys() & set(free):
            return sympy.S.One
        scales, duration = list(map(self.scale, along)), sympy.Mul(*map(self.scale, lasting))
        dimension = self.domain.dimension(region) - len(lasting)
        if not any(t in piece for t in lasting for piece in pieces):
            if dimension in (0, len(along)) or len(set(scales)) == 1:
                return duration * sympy.Mul(*scales[:dimension])
            if dimension == len(self.space) - 1:  # Nanson's formula
                return duration * sympy.Mul(*scales) * self._slant
        raise Fault("the parts of this region are stretched in different ways", "write one integral for each part")

    def maps_normals_of(self, shape: Shape) -> bool:
        """Whether the formulas for the domain's normals hold for those of a shape inside it."""
        square = all(isinstance(part, Box) for part in primitives(shape))
        return square or not self._is_square or len(set(map(self.scale, self.space))) == 1

    @functools.cached_property
    def _is_square(self) -> bool:
        """Whether every normal lies along an axis."""
        return self.domain.shape is None or all(isinstance(part, Box) for part in primitives(self.domain.shape))

    @functools.cached_property
    def _slant(self) -> Expr:
        """The length of the new normal, once each component is divided by its scale."""
        parts = [(normal(axis), self.scale(x)) for axis, x in enumerate(self.space)]
        if self._is_square:
            return sympy.Add(*(n**2 / scale for n, scale in parts))
        return sympy.sqrt(sympy.Add(*((n / scale) ** 2 for n, scale in parts)))

    def _changed(self, node: sympy.Basic) -> sympy.Basic:
        match node:
            case Symbol():
                return self._normal(node) if is_normal(node) else self.old(node)
            case AppliedUndef():
                return self._in_form(node, ())
            case sympy.Derivative(expr=AppliedUndef() as function) if self.chart.lines:
                return self._in_form(function, node.variables)
            case sympy.Derivative():
                return functools.reduce(self._derivative, node.variables, self._visit(node.expr))
            case At():
                return at(self._visit(node.body), self._place(node))
            case Far():
                end = self.ends.of(node.region)
                return self.ends.value(self._visit(node.integrand), end)
            case Largest():
                return Largest(self._everywhere(node), *node.args[1:])
            case Over():
                return sympy.Add(*(self._over(node, *part) for part in self.ends.parts(node.region)))
            case Along():
                return self._along(node)
            case Delta() if (x := node.coordinate) in self.stretches:
                position = self._new(x, self._visit(node.position), {})
                return Delta(x, position) / at(self.scale(x), {x: position})
            case sympy.Rel() | sympy.sign() if (level := self._level_on_line(node)) is not None:
                return node.func(level, *[0][: len(node.args) - 1])
        changed = rebuilt(node, self._visit)
        return changed if self.back or changed == node else self._levelled(changed)

    def _in_form(self, function: AppliedUndef, along: tuple[Symbol, ...]) -> Expr:
        """A derivative of a function. That of its base is taken before the map, so that it stays exact."""
        if not self.chart.lines:
            return function
        form = self.chart.forms.get(function)
        base = functools.reduce(differentiate, along, form.base) if form else sympy.S.Zero
        rest = functools.reduce(self._derivative, (x for x in along if x not in self.chart.lines), function)
        return self._visit(base) + self.ends.weighted(rest, function, along)

    def _everywhere(self, node: Over) -> Expr:
        """Its integrand, with a value at the infinite ends of its region too."""
        if any(end for _, end in self.ends.parts(node.region)):
            raise Fault("an extreme value cannot be sought on an end at infinity", "read its limit at one point")
        return self.ends.continued(self._visit(node.integrand), node.region)

    def _over(self, node: Over, region: Region | None, end: End | None) -> Expr:
        assert region is not None
        density = self.measure(region, node.variables) * self._visit(node.integrand)
        if end:
            density = self.ends.approach(end).require_limit(self.ends.facing(density, end))
        for far in self.chart.ends:
            if self.ends.runs_to(region, far):
                self.ends.approach(far).require_integral(density)
        return Over(density, region, node.variables)

    def _normal(self, component: Symbol) -> Expr:
        if self._is_square or len(set(map(self.scale, self.space))) == 1:
            return component
        scales = {normal(axis): self.scale(x) for axis, x in enumerate(self.space)}
        return component / (scales[component] * self._slant)

    def _derivative(self, body: Expr, along: Symbol) -> Expr:
        """The chain rule: an old point that stays where it is drifts through the new coordinates."""
        rate = differentiate(body, along)
        for x in (x for x in self.stretches if x != along and x in body.free_symbols):
            if (drift := differentiate(self.old(x), along)) != 0:
                rate -= drift * self._derivative(body, x)
        return rate / self.scale(along)

    def _new(self, coordinate: Symbol, value: Expr, others: Mapping[Symbol, Expr]) -> Expr:
        """The new coordinate where the old one has a value, and some others have new ones."""
        if coordinate not in self.stretches:
            return value
        if coordinate in self.chart.lines:
            return self.chart.fixed(coordinate, value)
        offset, scale, _ = stretch_at(self.stretches[coordinate], others)
        return self.chart.reduced((value - offset) / scale)

    def _place(self, node: At) -> dict[Symbol, Expr]:
        """A coordinate that is not named keeps its old value, which is another new one if its stretch has changed."""
        given = {x: self._visit(value) for x, value in node.place.items()}
        place = {x: value for x, value in given.items() if x not in self.stretches}
        for x, stretch in self.stretches.items():
            if x in given or (x in node.body.free_symbols and stretch_at(stretch, place) != stretch):
                place[x] = self._new(x, given.get(x, self.old(x)), place)
        return place

    def _along(self, node: Along) -> Expr:
        variable, integrand = node.variable, node.integrand
        lower, upper = map(self._visit, (node.lower, node.upper))
        if any(variable in one.sizes and x in integrand.free_symbols for x, one in self.stretches.items()):
            taken = {symbol.name for symbol in node.atoms(Symbol)}  # the other coordinates drift along this one
            variable = Symbol(f"{variable.name}{'0' * (1 + max(map(len, taken)))}", real=True)
            integrand = at(integrand, {node.variable: variable})
        places = (read.place for read in walk(integrand) if isinstance(read, At))
        read_as = {x for place in places for x, value in place.items() if value.has(variable)}
        axes = {variable} if variable in self.coordinates else read_as
        is_endless = lower.is_infinite or upper.is_infinite
        axes = axes or set(self.chart.lines if is_endless else ())
        if len(axes) == 1 and axes <= self.chart.lines.keys():
            return self._along_line(axes.pop(), integrand, variable, lower, upper)
        if is_endless:
            hint = "integrate along a coordinate that runs to `inf`, or read the functions at this variable"
            raise Fault("this integral has an infinite limit, and its variable stands for no line", hint)
        if len(axes) != 1 or (x := axes.pop()) not in self.stretches:
            return Along(self._visit(integrand), variable, lower, upper)
        if variable != x:  # it is stretched as the coordinate that it stands for
            old = self.stretches[x].offset + self.scale(x) * variable
            body = self._lowest(at(self._visit(integrand), {variable: old}))
        else:
            body = self._visit(integrand)
        return Along(self.scale(x) * body, variable, self._new(x, lower, {}), self._new(x, upper, {}))

    def _along_line(self, x: Symbol, integrand: Expr, variable: Symbol, lower: Expr, upper: Expr) -> Expr:
        ways = [int(sympy.sign(limit)) for limit in (lower, upper) if limit.is_infinite]
        if missing := [way for way in ways if way not in self.chart.lines[x].ways]:
            raise Fault(f"the domain does not reach {End(x, missing[0])}", "integrate within the domain")
        bent = integrand if variable == x else at(integrand, {variable: self.chart.position(x, variable)})
        density = at(self.scale(x), {x: variable}) * self._visit(bent)
        for way in ways:
            replace(self.ends.approach(End(x, way)), variable=variable).require_integral(density)
        return Along(density, variable, self._new(x, lower, {}), self._new(x, upper, {}))

    def _lowest(self, expression: Expr) -> Expr:
        @functools.cache
        def visit(node: sympy.Basic) -> sympy.Basic:
            if isinstance(node, At):
                return at(node.body, {x: self.chart.reduced(visit(value)) for x, value in node.place.items()})
            return rebuilt(node, visit)

        return visit(expression)

    def _level_on_line(self, switch: sympy.Basic) -> Expr | None:
        """The map keeps the order of points, so a switch at one place on a line is straight on the fixed domain too."""
        for x in self.chart.lines:
            level = self.chart.closed_form(switch.args[0] - sympy.Add(*switch.args[1:]))
            is_plain = level.free_symbols == {x} and level.is_polynomial(x) and not level.has(AppliedUndef)
            if is_plain and (slope := differentiate(level, x)).is_number and slope != 0:
                return sympy.sign(slope) * (x - self.chart.fixed(x, -level.xreplace({x: sympy.S.Zero}) / slope))
        return None

    def _levelled(self, node: sympy.Basic) -> sympy.Basic:
        """A switch that keeps its place in the fixed domain says so: `L*x < L/2` is `x - 1/2 < 0`."""
        if isinstance(node, sympy.Rel):
            level = node.lhs - node.rhs
            _, rest = self.chart.unscaled(level)
            return node if rest is level else node.func(rest, 0)
        if isinstance(node, sympy.sign | sympy.Abs):
            factor, rest = self.chart.unscaled(node.args[0])
            return node.func(rest) * (factor if isinstance(node, sympy.Abs) else 1)
        return node

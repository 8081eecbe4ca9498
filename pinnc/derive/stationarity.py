"""The one procedure: vary the Lagrangian, integrate by parts, and collect each independent variation on each place."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import shortest, summed
from pinnc.derive.calculus import (
    carriers,
    conserving_derivative,
    derivative,
    holds,
    jet,
    partials,
    require_continuous,
    variation,
)
from pinnc.derive.cells import PlaceCell, PlacePartition
from pinnc.derive.conditions import Condition, constrained
from pinnc.derive.controls import is_bounded
from pinnc.derive.edges import CornerCondition, Wall, corners
from pinnc.derive.lagrangian import Lagrangian, free_axes, primals
from pinnc.derive.rows import Row, Share, TraceRows
from pinnc.derive.sampling import TrialFunctions
from pinnc.derive.sites import Place, Site, integrate, region_axes, restricted, settled, sites, within_a_body, without
from pinnc.derive.traces import Curved, Form, Trace
from pinnc.derive.variation import Terms, Variation
from pinnc.derive.walls import body_of, is_body, outline
from pinnc.diagnostics import error
from pinnc.geometry import Boundary, Region, Where, Whole
from pinnc.model.nodes import Flux, Opaque, is_normal, switches, unfold_fluxes, walk
from pinnc.model.problem import Equation, Function, ScalarProblem

WALL = -1  # the direction across the wall; the others are axes


@dataclass(frozen=True)
class Stationary:
    """A derived row, with all the cells of one place on which it holds."""

    row: Row
    cells: tuple[PlaceCell, ...]
    region: Region


class Stationarity:
    """The `equations` that make a Lagrangian stationary, and `shares` that add up to its first variation."""

    def __init__(self, problem: ScalarProblem, lagrangian: Lagrangian) -> None:
        self.problem, self.targets, self.duals = problem, primals(problem), lagrangian.duals
        self.adjoints = {dual for dual in self.duals if not dual.is_Symbol}
        self.adjoints -= {pressure.applied for pressure in lagrangian.pressures}
        self.span = lagrangian.terms[0].span
        self.equations: list[Stationary] = []
        self.corners: list[CornerCondition] = []
        self.shares: list[Share] = []
        self._conditions = [
            (equation, own)
            for equation, site in lagrangian.conditions
            for own in settled(problem, site, equation.span, self._body(equation, site))
        ]
        self._orders: dict[tuple[Expr, int], int] = defaultdict(int)  # the highest derivative in each direction
        self._homes: dict[Expr, Place] = {}  # the largest place on which each target is varied
        self._variation = Variation(problem, self.targets)
        for term in lagrangian.terms:
            self._variation.spread(sympy.S.One, term.expression, Site(frozenset()), term.span)
            # The weak form of a flux that jumps no longer shows the order of its equation.
            for carrier in (node for node in walk(term.expression) if isinstance(jet(node)[0], Flux)):
                for inner in carriers(unfold_fluxes(carrier), self.targets):
                    self._note_order(*derivative(problem, inner))
        while self._variation:
            try:
                self._collect(*self._variation.pop())
            except Curved:
                message = "the adjoint's conditions need the curvature of a wall that is neither flat nor a sphere"
                hint = "there, use equations of second order, and avoid derivatives along the wall"
                raise error(message, self.span, hint) from None

    def _body(self, condition: Equation, site: Site) -> Region:
        """That of the fields in a condition. At an end of time they must share it, since each body is varied alone."""
        fields = (f for f, one in self.targets.items() if one.role == "field" and holds(condition.residual, [f]))
        own = {body_of(self.problem, f) for f in fields if set(f.args) & set(self.problem.space)}
        if len(own) > 1 and not all(part.place.wall for part in settled(self.problem, site, condition.span)):
            message = "under `minimize`, a condition at an instant cannot tie fields that live on different shapes"
            raise error(message, condition.span, "state one for each field")
        return own.pop() if own else Whole()

    def _collect(self, place: Place, terms: Mapping[Region, Terms]) -> None:
        conditions = [(equation, own) for equation, own in self._conditions if own.place.covers(place)]
        masks = [*terms, *(own.mask for _, own in conditions)]
        partition = PlacePartition(
            self.problem, place, masks, [patch for _, own in conditions for patch in own.patches]
        )
        walls, holders = [], defaultdict(list)
        for whole in partition.cells():
            here = summed(
                (key, whole.facing(coefficient, mask))
                for mask, part in terms.items()
                if whole.within(mask)
                for key, coefficient in part.items()
            )
            acting = [(equation, own.place) for equation, own in conditions if whole.within(own.mask)]
            if place.wall and place.base != Boundary():
                self._require_outlines(whole, here, [equation for equation, own in acting if own.wall])
            for cell, form, fixed in self._admissible(whole, here, acting):
                form, flows = self._by_parts(cell, self._own(cell, form))
                rows = TraceRows(
                    cell, form, self.adjoints, [trace for trace in form if self._is_gradient(place, trace)]
                )
                self._require_regular(cell, form, rows, [equation for equation, _ in acting])
                self.shares += rows.shares
                walls.append(Wall(rows, fixed, flows))
                for row in rows.rows:
                    holders[row].append(cell)
        self.corners += corners(walls, self.span)
        self.equations += [Stationary(row, tuple(cells), partition.region(cells)) for row, cells in holders.items()]

    def _require_outlines(self, cell: PlaceCell, terms: Terms, conditions: list[Equation]) -> None:
        """A field that goes on across a seam has no trace there to be varied by itself."""
        for target, declared in self.targets.items():
            stated = [equation.span for equation in conditions if holds(equation.residual, [target])]
            if declared.role == "field" and cell.spans(target) and (stated or any(target == f for f, _ in terms)):
                body = body_of(self.problem, target)
                if not isinstance(body, Where) or not self.problem.domain.contains(outline(body), cell.nodes.at).all():
                    raise within_a_body(next(iter(stated), self.span))

    def _admissible(
        self, cell: PlaceCell, terms: Terms, acting: list[tuple[Equation, Place]]
    ) -> Iterator[tuple[PlaceCell, Form, set[Trace]]]:
        """The terms on variations that keep the conditions. Normals stay symbols unless numbers make things plainer."""
        order = max((len(axes) for _, axes in terms), default=0)
        faces = cell.faces()
        partial = any(0 < len(free_axes(self.problem, f) & cell.space) < len(cell.space) for f, _ in terms)
        if not faces or (order <= 1 and not partial):
            conditions = [item for equation, place in acting for item in self._linearized(cell, equation, place, order)]
            if not faces or not any(map(_skew, conditions)):
                functions = {f: own for f, own in self.targets.items() if isinstance(own, Function) and cell.spans(f)}
                form, fixed = constrained(cell, cell.pruned(cell.frame.form(terms)), conditions, functions)
                if not any(_uneven(face, form) for face in faces):
                    yield cell, form, fixed
                    return
        for face in faces:
            yield from self._admissible(face, terms, acting)

    def _linearized(self, cell: PlaceCell, equation: Equation, place: Place, order: int) -> Iterator[Condition]:
        """A condition on a larger place holds here too, with its derivatives along that place."""
        require_continuous(equation.residual, self.targets, equation.span)
        normals = range(order + 1 if cell.place.wall and not place.wall else 1)
        axes = [axis for axis, _ in cell.place.ends if axis not in dict(place.ends)]
        acrosses = [across for n in range(order + 1) for across in itertools.combinations_with_replacement(axes, n)]
        residual = cell.facing(unfold_fluxes(equation.residual), equation.region)
        for j, across in itertools.product(normals, acrosses):
            mark = Trace(Opaque(equation.label), j, across)
            rates = partials(cell.frame.apply(mark, residual), self.targets)
            yield Condition(cell.form(rates) | {mark: -sympy.S.One}, equation, place != cell.place)

    def _own(self, cell: PlaceCell, form: Form) -> Form:
        """Hands on the terms of targets with fewer coordinates than the cell, integrated over those that they lack.

        A control that a condition has brought to a body goes on to the whole domain.
        """
        own = {}
        for trace, coefficient in form.items():
            if isinstance(trace.target, Opaque):
                self.shares.append(Share(cell, coefficient, trace.target.record, trace))
                continue
            missing = cell.place.axes - free_axes(self.problem, trace.target)
            if missing or not (cell.place.wall or cell.place.base == body_of(self.problem, trace.target)):
                for carrier, rate in partials(cell.frame.apply(trace, trace.target), self.targets).items():
                    total = integrate(self.problem, shortest(coefficient * rate), cell.site, missing, self.span)
                    rest = without(self.problem, cell.site, missing)
                    self._variation.add(total, carrier, rest, self.span)
            else:
                own[trace] = coefficient
                self._homes.setdefault(trace.target, cell.place)
        return own

    def _by_parts(self, cell: PlaceCell, form: Form) -> tuple[Form, dict[Trace, dict[int, Expr]]]:
        """Moves every tangential derivative off the variations. Returns also what is left on a wall's edges."""
        flows: dict[Trace, dict[int, Expr]] = defaultdict(dict)
        walled = cell.space if cell.space <= cell.place.axes else frozenset()
        for trace in form:
            self._note_order(trace.target, [axis for axis in trace.along if not cell.frame.on_wall(axis)])
        for depth in range(max((len(trace.along) for trace in form), default=0), 0, -1):
            parts = [(trace, coefficient) for trace, coefficient in form.items() if len(trace.along) < depth]
            for trace in (trace for trace in form if len(trace.along) == depth):
                require_continuous(form[trace], self.targets, self.span)
                # Mixed derivatives in space are taken off evenly, which makes the boundary terms the usual ones.
                choices = trace.along if trace.along[0] in walled and not cell.place.wall else trace.along[:1]
                for axis, count in Counter(choices).items():
                    index, part = trace.along.index(axis), form[trace] * sympy.Rational(count, len(choices))
                    rest = trace._replace(along=trace.along[:index] + trace.along[index + 1 :])
                    if cell.frame.on_wall(axis):
                        flows[rest][axis] = part
                        parts.append((rest, -self._along_wall(cell, part, rest, axis)))
                    else:
                        parts.append((rest, -self._along_axis(cell, part, rest, axis)))
            form = summed(parts)
        return form, flows

    def _note_order(self, target: Expr, axes: Iterable[int]) -> None:
        space = set(range(self.problem.domain.space))
        walled = space if space <= free_axes(self.problem, target) else set()
        for direction, count in Counter(WALL if axis in walled else axis for axis in axes).items():
            self._orders[target, direction] = max(self._orders[target, direction], count)

    def _along_wall(self, cell: PlaceCell, coefficient: Expr, rest: Trace, axis: int) -> Expr:
        if switches(self.problem.written_out(coefficient)):
            raise error("a coefficient that jumps along the boundary would have to be differentiated", self.span)
        tested = coefficient * cell.frame.apply(rest, variation(rest.target))
        self.shares.append(Share(cell, cell.frame.divergence(tested, axis)))
        return cell.frame.divergence(coefficient, axis)

    def _along_axis(self, cell: PlaceCell, coefficient: Expr, rest: Trace, axis: int) -> Expr:
        x = self.problem.coordinates[axis]
        if cell.mask != cell.place.base and axis in region_axes(self.problem, cell.mask):
            hint = "state one condition on the whole region, with `if(...)` in its data"
            raise error(f"a derivative along `{x.name}` meets a condition that changes along it", self.span, hint)
        if axis in self.problem.domain.periodic and not cell.periodic(unfold_fluxes(coefficient), axis):
            hint = "make the coefficients of derivatives periodic"
            raise error(f"a coefficient jumps at the seam of the periodic `{x.name}`", self.span, hint)
        for edge, outward in self._variation.edges(cell.site, axis):
            for carrier, rate in partials(cell.frame.apply(rest, rest.target), self.targets).items():
                weight = outward * rate * unfold_fluxes(coefficient)
                self._variation.add(weight, carrier, edge, self.span)
        return conserving_derivative(self.problem, coefficient, x)

    def _is_gradient(self, place: Place, trace: Trace) -> bool:
        declared = self.targets[trace.target]
        if declared.role == "field":
            return False
        bounded = is_bounded(declared)
        if bounded and trace.order:
            hint = "price only its value and its first derivatives"
            raise error(f"`{trace.target.name}` has bounds, and too high a derivative for them", declared.span, hint)
        return bounded or (trace.order == 0 and self._homes[trace.target] == place)

    def _require_regular(self, cell: PlaceCell, form: Form, rows: TraceRows, acting: list[Equation]) -> None:
        """A trace that no derivative inside leads to can only be balanced by a multiplier that is a Dirac measure."""
        place = cell.place
        regular = {trace: coefficient for trace, coefficient in form.items() if self._is_regular(place, trace)}
        for trace in (trace for trace in form if trace not in regular):
            if not TraceRows(cell, regular, self.adjoints, ()).is_zero(form[trace], trace.target):
                declared, name = self.targets[trace.target], trace.target.name
                raise error(
                    f"`{name}` is read on the boundary or at an end of time, where no derivative of it ties it down",
                    declared.span if declared.role == "control" else self.span,
                    f"declare where it acts, as in `control {name} on boundary`, or price its derivatives"
                    if declared.role == "control"
                    else "there, read only derivatives of a lower order than its equation's",
                )
        for row in rows.rows if place.wall and place.ends else ():
            if (
                self.targets[row.target].role == "field"
                and self._constrained(row.target)
                and not holds(row.lhs - row.rhs, self.duals)
            ):
                samplers = [TrialFunctions(self.problem, seed) for seed in range(3)]
                quotients = ((row.lhs - row.rhs) / equation.residual for equation in acting)
                ratios = ([sampler.on(quotient, cell.nodes) for sampler in samplers] for quotient in quotients)
                if not any(np.allclose(ratio, ratio[0], atol=0) for ratio in ratios):
                    hint = "at an end of time, price values rather than derivatives or values on the boundary"
                    raise error(
                        "the adjoint would be concentrated where the boundary meets an end of time", self.span, hint
                    )

    def _is_regular(self, place: Place, trace: Trace) -> bool:
        declared = self.targets[trace.target]
        orders = {axis: trace.across.count(axis) for axis, _ in place.ends} | (
            {WALL: trace.normal} if place.wall else {}
        )
        own = self._directions(declared.region) if orders and isinstance(declared, Function) else set()
        return all(order < max(self._orders[trace.target, way], way in own) for way, order in orders.items())

    def _constrained(self, target: Expr) -> bool:
        return any(is_body(self.problem, e.region) and holds(e.residual, [target]) for e in self.problem.equations)

    def _directions(self, region: Region) -> set[int]:
        """The directions in which a region has no thickness."""
        if region == Whole() or restricted(region):
            return set()
        axes = free_axes(self.problem, sympy.Tuple(*self.problem.coordinates))
        found = sites(self.problem, region, axes, self.span)
        places = [own.place for site in found for own in settled(self.problem, site, self.span)]
        return {axis for place in places for axis, _ in place.ends} | {WALL for place in places if place.wall}


def _uneven(face: PlaceCell, form: Form) -> bool:
    """Whether a form has derivatives along the wall, or terms that vanish on this face though not on the others."""
    own = {trace: coefficient for trace, coefficient in form.items() if not isinstance(trace.target, Opaque)}
    return any(any(map(face.frame.on_wall, trace.along)) for trace in own) or len(face.pruned(own)) < len(own)


def _skew(condition: Condition) -> bool:
    """Whether a condition's leading coefficients hold the normal, as in `y_x = 0` or `dot(v, normal) = 0`."""
    order = max((trace.order for trace in condition.traces), default=0)
    leading = (condition.form[trace] for trace in condition.traces if trace.order == order)
    return any(is_normal(symbol) for coefficient in leading for symbol in coefficient.free_symbols)

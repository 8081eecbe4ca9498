"""The optimality system, as a forward problem: labelled equations, adjoints, multipliers and eliminated controls."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, combined, size
from pinnc.derive.calculus import ELSEWHERE, holds, replaced_here
from pinnc.derive.controls import Projection, eliminate, is_bounded, projection
from pinnc.derive.curvature import curvature
from pinnc.derive.lagrangian import (
    Lagrangian,
    confined,
    free_axes,
    lagrangian,
    on_its_body,
    only_differentiated,
    primals,
)
from pinnc.derive.rows import Share
from pinnc.derive.sites import Place, Site, exact, integrate, restricted
from pinnc.derive.stationarity import Stationarity, Stationary
from pinnc.derive.walls import is_body
from pinnc.diagnostics import error
from pinnc.geometry import Boundary, Region, Slice, Where, Whole
from pinnc.model.nodes import At, Minimum, walk
from pinnc.model.problem import Equation, Function, Kind, ScalarProblem, Unknown


@dataclass(frozen=True)
class Optimality:
    """The `system`, and what its verification needs: which equation stands for which share of the first variation."""

    system: ScalarProblem
    stated: ScalarProblem
    lagrangian: Lagrangian
    shares: tuple[Share, ...]
    rows: Mapping[str, Stationary]  # by label
    projections: tuple[Projection, ...]


def optimality(stated: ScalarProblem) -> Optimality:
    problem = confined(stated)
    whole = lagrangian(problem)
    found = Stationarity(problem, whole)
    targets, equations, rows, projections, counts = primals(problem), [], {}, [], Counter[str]()
    for stationary in sorted(found.equations, key=lambda stationary: targets[stationary.row.target].role != "field"):
        row, cell, declared = stationary.row, stationary.cells[0], targets[stationary.row.target]
        kind: Kind = "gradient"
        if declared.role == "field":
            kind = "adjoint" if holds(row.lhs, found.adjoints) else "variation"
        stem = f"{kind} {row.target.name}"
        counts[stem] += 1
        label = stem if counts[stem] == 1 else f"{stem} {counts[stem]}"
        rows[label], (lhs, rhs) = stationary, (row.lhs, row.rhs)
        if row.gradient:
            projections.append(projection(problem, label, declared, row.lhs, stationary.cells))
            lhs, rhs = projections[-1].sides
        span = found.span if declared.role == "field" else declared.span
        origin = f"varying {row.target.name}{_words(problem, cell.place)}"
        equations.append(Equation(label, lhs, rhs, _region(declared, stationary), span, origin, kind=kind))

    for number, (target, force, edge) in enumerate(found.corners, 1):
        if is_bounded(declared := targets[target]):
            hint = "declare it as a function of the one coordinate along its face"
            raise error(f"the bounds of `{target.name}` cannot be kept at the ends of its region", declared.span, hint)
        origin = f"varying {target.name} where two faces meet"
        equations.append(Equation(f"corner {number}", force, sympy.S.Zero, edge, found.span, origin, kind="corner"))

    for price, bound in zip(whole.prices, problem.bounds, strict=True):
        label = f"slackness {price.symbol.name}"
        projections.append(Projection(label, price.symbol, -bound.expression, sympy.S.Zero, sympy.oo))
        origin = f"the bound on line {bound.span.line} holds, and its price is zero unless it is met exactly"
        equations.append(Equation(label, *projections[-1].sides, None, bound.span, origin, kind="slackness"))

    for pressure, limit in zip(whole.pressures, problem.limits, strict=True):
        origin = f"the bound on line {limit.span.line} holds, and its multiplier is zero wherever it is not met exactly"
        sides = Minimum(pressure.applied, -limit.expression), sympy.S.Zero
        label = f"complementarity {pressure.name}"
        equations.append(Equation(label, *sides, limit.region, limit.span, origin, kind="complementarity"))

    for target, declared in targets.items():
        if declared.role != "field" and not any(stationary.row.target == target for stationary in found.equations):
            hint = "use it in the cost or in an equation"
            raise error(f"the cost does not depend on `{target.name}`, so nothing chooses it", declared.span, hint)

    duals = whole.duals.values()
    system = replace(
        problem,
        functions=(*problem.functions, *(dual for dual in duals if isinstance(dual, Function))),
        unknowns=(*problem.unknowns, *(dual for dual in duals if isinstance(dual, Unknown))),
        equations=(*problem.equations, *equations),
        minimize=None,
        bounds=(),
        limits=(),
        cost=problem.minimize,
    )
    for control in (function for function in problem.functions if function.role == "control"):
        own = [condition for condition in projections if condition.value == control.applied]
        limited = any(holds(limit.expression, [control.applied]) for limit in problem.limits)
        if len(own) == 1 and counts[f"gradient {control.name}"] == 1 and not limited:
            system = eliminate(system, control, own[0])
    system = replace(
        system,
        equations=(*(_tidied(system, equation, found.adjoints) for equation in system.equations), *_levels(system)),
        curvature=curvature(problem, whole, found.shares, system),
    )
    return Optimality(system, problem, whole, tuple(found.shares), rows, tuple(projections))


def _tidied(problem: ScalarProblem, equation: Equation, adjoints: Collection[Expr]) -> Equation:
    """Writes `p(t = 0)` as `p` where t = 0, and cancels what an eliminated control put on both sides."""
    lhs, rhs = equation.lhs, equation.rhs
    region = equation.region
    if isinstance(region := region.region if isinstance(region, Where) else region, Slice):
        place = {problem.coordinates[region.axis]: exact(region.value)}
        nodes = walk(equation.residual, closed=ELSEWHERE)
        here = {node: node.body for node in nodes if isinstance(node, At) and node.place == place}
        lhs, rhs = replaced_here(lhs, here), replaced_here(rhs, here)
    if equation.kind == "adjoint" and holds(rhs, adjoints):
        terms = collected(lhs - rhs, lambda node: holds(node, adjoints))
        rest = -terms.pop(sympy.S.One, sympy.S.Zero)
        lhs, rhs = min((lhs, rhs), (combined(terms), rest), key=lambda sides: size(sides[0]) + size(sides[1]))
    return on_its_body(problem, replace(equation, lhs=lhs, rhs=rhs))


def _region(declared: Function | Unknown, stationary: Stationary) -> Region | None:
    if isinstance(declared, Unknown):
        return None
    return declared.region if declared.role == "control" and restricted(declared.region) else stationary.region


def _words(problem: ScalarProblem, place: Place) -> str:
    ends = (f" at {problem.coordinates[axis]} = {value:g}" for axis, value in place.ends)
    wall = " on the boundary" if place.base == Boundary() else " on the interface"
    return "".join(itertools.chain([wall] if place.wall else [], ends))


def _levels(system: ScalarProblem) -> list[Equation]:
    """An adjoint such as the pressure's appears only under derivatives in space, and needs a level."""
    free, levels = only_differentiated(system, [equation.residual for equation in system.equations]), []
    for adjoint in (function for function in system.functions if function.role == "adjoint" and function.name in free):
        axes = free_axes(system, adjoint.applied)
        space = frozenset(axis for axis in axes if axis < system.domain.space)
        site = Site(axes, (adjoint.region,) if is_body(system, adjoint.region) and adjoint.region != Whole() else ())
        mean = integrate(system, system.girth_on(space) * adjoint.applied, site, space, adjoint.span)
        region = Whole() if axes - space else None
        origin = f"nothing else fixes the level of {adjoint.name}"
        levels.append(Equation(f"level {adjoint.name}", mean, sympy.S.Zero, region, adjoint.span, origin, kind="level"))
    return levels

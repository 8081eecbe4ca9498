"""The surfaces across which an expression jumps: slices, spheres, and straight lines in the plane."""

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import shortest
from pinnc.derive.calculus import holds, may_jump
from pinnc.derive.lagrangian import primals
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import extent
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Ball, Focus, Interface, Polygon, Slice
from pinnc.model.nodes import NUDGE, Table, at, differentiate, normal, switches, walk
from pinnc.model.problem import ScalarProblem

InnerSurface = Slice | Interface


def surfaces(
    problem: ScalarProblem, expression: Expr, coordinate: sympy.Symbol, span: SourceSpan
) -> list[InnerSurface]:
    """Where, inside the domain, an expression jumps as that coordinate changes."""
    written, found = problem.written_out(expression), []
    for switch in switches(written):
        if coordinate not in switch.free_symbols:
            continue
        if isinstance(switch, Table):
            hint = "differentiate a table at most once"
            raise error("the slope of a table jumps at each of its points, and has no derivative", span, hint)
        moving = holds(switch, primals(problem))
        if not may_jump(written, switch, primals(problem) if moving else problem.coordinates):
            continue
        if moving:
            hint = "smooth the switch, for example with `tanh`"
            raise error("this differentiates a jump whose place depends on the solution", span, hint)
        if (zeros := _zero_set(problem, switch.xreplace(problem.parameters))) is None:
            hint = "a jump may lie on a fixed slice, a circle, a sphere, or a straight line in the plane"
            raise error("this differentiates a jump across a surface that is not supported", span, hint)
        found += zeros
    return [surface for surface in found if is_inner(problem, surface) and jumps(problem, expression, surface)]


def breaks(problem: ScalarProblem, expression: sympy.Basic) -> list[Focus]:
    """Where to split a quadrature, so that it has nodes in each case of an expression, however small."""
    written = problem.written_out(expression)
    fixed = (switch.xreplace(problem.parameters) for node in walk(written) for switch in _own_switch(node))
    placed = (switch for switch in fixed if set() < switch.free_symbols <= set(problem.coordinates))
    found = dict.fromkeys(surface for switch in placed for surface in _zero_set(problem, switch) or ())
    return [Focus(surface, 0.0) for surface in found if is_inner(problem, surface)]


def _own_switch(node: sympy.Basic) -> list[Expr]:
    return switches(node)[:1] if isinstance(node, sympy.Rel | sympy.sign) else []


def is_inner(problem: ScalarProblem, surface: InnerSurface) -> bool:
    if isinstance(surface, Slice):
        lower, upper = extent(problem, surface.axis)
        if not lower < surface.value < upper:
            return False
    return not problem.domain.is_empty(surface) and not problem.domain.on_boundary(surface)


def sides(problem: ScalarProblem, expression: Expr, surface: InnerSurface) -> tuple[Expr, Expr]:
    """The values just ahead of a surface, where its normal points, and just behind it."""
    if isinstance(surface, Slice):
        steps = {problem.coordinates[surface.axis]: NUDGE}
    else:
        steps = {x: NUDGE * normal(axis) for axis, x in enumerate(problem.space)}
    ahead, behind = (at(expression, {x: x + way * step for x, step in steps.items()}) for way in (1, -1))
    return ahead, behind


def jumps(problem: ScalarProblem, expression: Expr, surface: InnerSurface) -> bool:
    """Whether an expression jumps although the functions in it are smooth."""
    points, both = nodes(problem, surface, breaks(problem, expression)), sides(problem, expression, surface)
    near, far = ([TrialFunctions(problem, nudge=nudge).on(side, points) for side in both] for nudge in (1e-11, 1e-8))
    gap = abs(near[0] - near[1])
    return bool(np.any((gap > abs(far[0] - far[1]) / 2) & (gap > 1e-9 * abs(near[0]))))


def _zero_set(problem: ScalarProblem, switch: Expr) -> list[InnerSurface] | None:
    """The surfaces on which a switch changes sign, unless they are of another kind."""
    free = [x for x in problem.coordinates if x in switch.free_symbols]
    axes = list(map(problem.coordinates.index, free))
    constant, rest = switch.as_independent(*free, as_Add=True)
    scale, core = rest.as_independent(*free, as_Add=False)
    if isinstance(core, sympy.Abs) or (core.is_Pow and core.exp == sympy.S.Half):
        level, inner = -constant / scale, core.args[0]
        levels = [] if level.is_negative else [level**2] if core.is_Pow else list(dict.fromkeys([level, -level]))
        sets = [_zero_set(problem, inner - value) for value in levels]
        return None if None in sets else [surface for zeros in sets for surface in zeros or ()]
    origin = dict.fromkeys(free, sympy.S.Zero)
    slopes = [differentiate(switch, x) for x in free]
    hessian = sympy.Matrix([[shortest(differentiate(slope, x)) for x in free] for slope in slopes])
    placed = len(axes) == 1 or (max(axes) < problem.domain.space and not problem.domain.periodic)
    if (
        placed
        and max(axes) < len(problem.coordinates) - len(problem.domain.ranges)
        and switch.is_polynomial(*free)
        and switch.free_symbols == set(free)
        and hessian[0].is_number
        and hessian == hessian[0] * sympy.eye(len(free))
    ):
        bend, value = float(hessian[0]), float(switch.xreplace(origin))
        slope = np.array([float(rate.xreplace(origin)) for rate in slopes])
        if bend == 0 and len(axes) == 1:
            return [Slice(axes[0], float(-switch.xreplace(origin) / slopes[0].xreplace(origin)))]
        if bend == 0 and problem.domain.space == 2:
            return [Interface(_half_plane(problem, slope, value))]
        if bend != 0 and len(axes) in (1, problem.domain.space):
            centre = -slope / bend
            if (square := centre @ centre - 2 * value / bend) <= 0:
                return []
            if len(axes) == 1:
                return [Slice(axes[0], float(centre[0] + way * np.sqrt(square))) for way in (-1, 1)]
            return [Interface(Ball(tuple(map(float, centre)), float(np.sqrt(square))))]
    return None


def _half_plane(problem: ScalarProblem, slope: np.ndarray, value: float) -> Polygon:
    """A square with one side on the line slope.x + value = 0, and the other three outside the domain."""
    lower, upper = np.transpose([extent(problem, axis) for axis in (0, 1)])
    middle, unit = (lower + upper) / 2, slope / np.linalg.norm(slope)
    foot = middle - unit * (slope @ middle + value) / np.linalg.norm(slope)
    radius = np.linalg.norm(upper - lower) + np.linalg.norm(foot - middle)
    corners = (
        foot + radius * (along * unit[::-1] * (-1, 1) - back * unit)
        for along, back in ((-1, 0), (1, 0), (1, 2), (-1, 2))
    )
    return Polygon(tuple((float(x), float(y)) for x, y in corners))

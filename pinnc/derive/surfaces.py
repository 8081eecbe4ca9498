"""The surfaces across which an expression jumps: slices, spheres, and straight lines in the plane."""

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import holds, may_jump
from pinnc.derive.lagrangian import primals
from pinnc.derive.levels import is_spatial, zero_set
from pinnc.derive.materials import MOST_MATERIALS
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import extent
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Focus, Interface, Region, Slice
from pinnc.model.nodes import NUDGE, Inside, Table, at, normal, switches, walk
from pinnc.model.problem import ScalarProblem

InnerSurface = Slice | Interface


def surfaces(
    problem: ScalarProblem, expression: Expr, coordinate: sympy.Symbol, span: SourceSpan, tied: bool = False
) -> list[InnerSurface]:
    """Where, inside the domain, an expression jumps as that coordinate changes; if `tied`, but between materials."""
    written, found = problem.written_out(expression), []
    for switch in switches(written):
        if coordinate not in switch.free_symbols or (tied and is_spatial(problem, switch)):
            continue
        if isinstance(switch, Inside):
            hint = (
                f"a fixed shape may jump under a derivative in an interior equation, with at most {MOST_MATERIALS} "
                "materials in all; join the shapes of one material with `|`"
            )
            raise error("this differentiates a jump at the border of a shape", span, hint)
        if isinstance(switch, Table):
            hint = "differentiate a table at most once"
            raise error("the slope of a table jumps at each of its points, and has no derivative", span, hint)
        moving = holds(switch, primals(problem))
        if not may_jump(written, switch, primals(problem) if moving else problem.coordinates):
            continue
        if moving:
            hint = "smooth the switch, for example with `tanh`"
            raise error("this differentiates a jump whose place depends on the solution", span, hint)
        if (zeros := zero_set(problem, switch.xreplace(problem.parameters))) is None:
            hint = "a jump may lie at an instant, or on a surface that stays in place; past 3-D, on a slice or a sphere"
            raise error("this differentiates a jump across a surface that is not supported", span, hint)
        found += zeros
    return [surface for surface in found if is_inner(problem, surface) and jumps(problem, expression, surface)]


def breaks(problem: ScalarProblem, expression: sympy.Basic) -> list[Focus]:
    """Where to split a quadrature, so that it has nodes in each case of an expression, however small."""
    written = problem.written_out(expression)
    fixed = (switch.xreplace(problem.parameters) for node in walk(written) for switch in _own_switch(node))
    placed = (switch for switch in fixed if set() < switch.free_symbols <= set(problem.coordinates))
    found = dict.fromkeys(surface for switch in placed for surface in zero_set(problem, switch) or ())
    found |= dict.fromkeys(
        Interface(node.shape) for node in walk(written) if isinstance(node, Inside) and is_spatial(problem, node)
    )
    return [Focus(surface, 0.0) for surface in found if is_inner(problem, surface)]


def _own_switch(node: sympy.Basic) -> list[Expr]:
    return switches(node)[:1] if isinstance(node, sympy.Rel | sympy.sign) else []


def is_inner(problem: ScalarProblem, surface: InnerSurface) -> bool:
    if isinstance(surface, Slice):
        lower, upper = extent(problem, surface.axis)
        if not lower < surface.value < upper:
            return False
    return not problem.domain.is_empty(surface) and not problem.domain.on_boundary(surface)


def sides(problem: ScalarProblem, expression: Expr, surface: Region) -> tuple[Expr, Expr]:
    """The values just ahead of a surface, where its normal points, and just behind it."""
    if isinstance(surface, Slice):
        steps = {problem.coordinates[surface.axis]: NUDGE}
    else:
        steps = {x: NUDGE * normal(axis) for axis, x in enumerate(problem.space)}
    ahead, behind = (at(expression, {x: x + way * step for x, step in steps.items()}) for way in (1, -1))
    return ahead, behind


def jumps(problem: ScalarProblem, expression: Expr, surface: Region) -> bool:
    """Whether an expression jumps although the functions in it are smooth."""
    points, both = nodes(problem, surface, breaks(problem, expression)), sides(problem, expression, surface)
    near, far = ([TrialFunctions(problem, nudge=nudge).on(side, points) for side in both] for nudge in (1e-11, 1e-8))
    gap = abs(near[0] - near[1])
    return bool(np.any((gap > abs(far[0] - far[1]) / 2) & (gap > 1e-9 * abs(near[0]))))

"""Sources so small that even samples would miss them, and with them a part of the solution."""

from collections.abc import Iterator

import numpy as np
import sympy
from scipy.optimize import minimize
from sympy.functions.elementary.piecewise import ExprCondPair

from pinnc.formula import Formula
from pinnc.geometry import Both, Focus, Slice, Whole
from pinnc.model.nodes import Over, walk
from pinnc.plan.aids import Aid, add, axes_of, mul, spelled
from pinnc.plan.operators import Operators

SAMPLES = 2048
RARE = 2e-3  # the share of the domain that a speck covers, at most
MOST = 12
STEPS = 2.0 ** -np.arange(1, 40)


def specks(operators: Operators) -> Iterator[Aid]:
    """Points crowd toward the middle of each, so that a speck that is not resolved shows in the residual."""
    problem, expressions = operators.problem, [operator.expression for operator in operators.interior]
    stated = [problem.written_out(one.expression) for one in filter(None, [*problem.reports.values(), problem.cost])]
    integrals = [node for expression in (*expressions, *stated) for node in walk(expression) if isinstance(node, Over)]
    depths = [
        depth
        for found, in_space in ((expressions, False), (integrals, True))
        for node in dict.fromkeys(node for expression in found for node in walk(expression))
        for depth in _depths(operators, node, in_space)
    ]
    for depth in list(dict.fromkeys(depths))[:MOST]:
        if focus := _speck(operators, depth):
            middle = spelled([part.value for part in getattr(focus.region, "parts", [focus.region])])
            yield Aid(f"a source of width {focus.width:.2g} at {middle}", foci=(focus,))


def _depths(operators: Operators, node: sympy.Basic, in_space: bool) -> Iterator[Formula]:
    """Closed forms that are negative just where a case holds, or where a bell is not small."""
    if isinstance(node, ExprCondPair):
        sides = node.cond, sympy.to_nnf(~node.cond, simplify=False)
        for case in sympy.ordered(part for side in sides for part in sympy.Or.make_args(side)):
            if operators.is_known(case) and (depth := _depth(operators.formula(case))):
                yield depth
    elif isinstance(node, sympy.exp) and operators.is_known(node.args[0]):
        exponent = operators.formula(node.args[0])
        if in_space or max(axes_of(exponent)) >= operators.domain.space:  # else the equation has a layer there
            yield add(mul(-1.0, exponent), -1.0)


def _depth(condition: Formula) -> Formula | None:
    match condition:
        case ("less" | "less_equal", left, right):
            return add(left, mul(-1.0, right))
        case ("not", inner) if depth := _depth(inner):
            return mul(-1.0, depth)
        case ("and" | "or" as joint, *parts) if all(depths := [_depth(part) for part in parts]):
            return ("max" if joint == "and" else "min", *depths)
    return None


def _speck(operators: Operators, depth: Formula) -> Focus | None:
    domain, axes = operators.domain, sorted(axes_of(depth))
    points = domain.sample(Whole(), SAMPLES, np.random.default_rng(0)).at
    values = operators.at(depth, points)
    if np.mean(values < 0) > RARE:
        return None
    start, along = points[np.argmin(values)], np.diag(operators.lengths)[axes]
    simplex = 0.02 * np.eye(len(axes) + 1, len(axes))
    found = minimize(
        lambda move: operators.at(depth, (start + np.clip(move, -1, 1) @ along)[None])[0],
        simplex[-1],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": 1e-13, "fatol": np.inf, "maxfev": 600},
    )
    middle = start + found.x @ along
    if not (found.fun < 0 and domain.contains(Whole(), middle[None])[0]):
        return None
    widths = {
        axis: float(STEPS[inside].max() * operators.lengths[axis])
        for axis, direction in zip(axes, along, strict=True)
        if (inside := operators.at(depth, middle + np.outer(STEPS, direction)) < 0).any() and not inside[:4].any()
    }
    slices = tuple(Slice(axis, float(middle[axis])) for axis in widths)
    return Focus(Both(slices) if len(slices) > 1 else slices[0], min(widths.values())) if slices else None

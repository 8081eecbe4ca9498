"""What no Newton step can follow, made to depend on a small number: bounds, complementarity and linear controls.

A bound `g <= 0` gets the multiplier `max(g, 0)/smoothing`, which is Moreau and Yosida's penalty. A control that enters
linearly gets the price `smoothing/2*(u - centre)^2`. The trainer lowers each number, and counts what is left as error.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.calculus import holds
from pinnc.derive.controls import Projection, eliminate
from pinnc.derive.curvature import curvature
from pinnc.derive.lagrangian import fresh, over_limit, patch, substituted
from pinnc.derive.optimality import Optimality
from pinnc.geometry import Whole
from pinnc.model.bounds import obstacles
from pinnc.model.nodes import Abs, Clip, Maximum, substitute
from pinnc.model.problem import Function, Limit, ScalarProblem, Smoothed, Stated, Unknown


def smoothed_optimality(found: Optimality) -> ScalarProblem:
    """The optimality system of the cost with those penalties and prices."""
    stated, system, pressures = found.stated, _with_steps(found), found.lagrangian.pressures
    linear = list(_linear_controls(found))
    if not (pressures or linear):
        return system
    numbers, added = _numbers(system, len(pressures) + len(linear), "smoothing"), list[Stated]()
    steps = iter(_numbers(system, len(linear), "step"))
    for control, condition in linear:
        number = numbers[len(pressures) + len(added)]
        system = _priced(system, control, condition, number, next(steps))
        price = number / 2 * (control.applied - centre(condition)) ** 2
        added.append(over_limit(stated, Limit(control.applied, control.span, control.region), price))
    for pressure, limit, number in zip(pressures, stated.limits, numbers, strict=False):
        value = Maximum(limit.expression, 0) / number
        kept = tuple(one for one in system.equations if one.label != f"complementarity {pressure.name}")
        system = substituted(replace(system, equations=kept), {pressure.applied: value})
        system = replace(
            _with(system, Smoothed(number, limit.expression, limit.region, limit.span)),
            functions=tuple(one for one in system.functions if one != pressure),
            eliminated=(*system.eliminated, (pressure, patch(stated, pressure) * value)),
        )
        added.append(over_limit(stated, limit, Maximum(limit.expression, 0) ** 2 / (2 * number)))
    if found.system.curvature:  # what was added is convex
        terms = found.lagrangian.terms[: len(found.lagrangian.terms) - len(pressures)]
        whole = replace(found.lagrangian, terms=(*terms, *added), pressures=())
        system = replace(system, curvature=curvature(replace(stated, limits=()), whole, found.shares, system))
    return system


def _with_steps(found: Optimality) -> ScalarProblem:
    """A step of length 1 would depend on the units. So it is a number, which the trainer sets."""
    system, conditions = found.system, list(_unscaled(found))
    definitions, sides = {other.applied: value for other, value in system.eliminated}, {}
    for condition, step in zip(conditions, _numbers(system, len(conditions), "stiffness"), strict=True):
        scaled = replace(condition, slope=substitute(condition.slope, definitions), step=step)
        sides[condition.label] = scaled.residual, sympy.S.Zero
        span = next(one.span for one in system.equations if one.label == condition.label)
        system = replace(system, unknowns=(*system.unknowns, Unknown(step, 1.0, span, "step")))
    return _restated(system, sides)


def _unscaled(found: Optimality) -> Iterator[Projection]:
    """The conditions of bounded numbers, and of bounded controls that enter neither linearly nor with a known price."""
    labels = {one.label for one in found.system.equations}
    for one in (one for one in found.projections if one.label in labels and not one.plain):
        if one.value.is_Symbol or (one.step == 1 and holds(one.slope, [one.value])):
            yield one


def _restated(system: ScalarProblem, sides: Mapping[str, tuple[Expr, Expr]]) -> ScalarProblem:
    changed = (
        replace(e, lhs=sides[e.label][0], rhs=sides[e.label][1]) if e.label in sides else e for e in system.equations
    )
    return replace(system, equations=tuple(changed))


def centre(condition: Projection) -> Expr:
    """The value that a vanishing price favours: the kink of the cost, or else one within the bounds."""
    ends = [end for end in (condition.lower, condition.upper) if not end.is_infinite]
    return condition.kink if condition.weight != 0 or not ends else sympy.Add(*ends) / len(ends)


def _linear_controls(found: Optimality) -> Iterator[tuple[Function, Projection]]:
    """Those whose slope does not hold them, and that something else keeps finite."""
    for control in (one for one in found.system.functions if one.role == "control"):
        own = [condition for condition in found.projections if condition.value == control.applied]
        if len(own) == 1 and not holds(own[0].slope, [control.applied]):
            limited = any(holds(limit.expression, [control.applied]) for limit in found.stated.limits)
            if limited or not own[0].plain:
                yield control, own[0]


def _priced(
    system: ScalarProblem, control: Function, condition: Projection, number: sympy.Symbol, step: sympy.Symbol
) -> ScalarProblem:
    u, middle, ends = control.applied, centre(condition), (condition.lower, condition.upper)
    slope = substitute(condition.slope, {other.applied: value for other, value in system.eliminated})
    width = ends[1] - ends[0] if not any(end.is_infinite for end in ends) else sympy.S.One
    record = Smoothed(
        number, 2 * Abs(Abs(slope) - condition.weight) / width, control.region, control.span, control.name
    )
    priced = replace(condition, slope=slope + number * (u - middle), step=number)
    pressures = [one.applied for one in system.functions if one.role == "adjoint"]
    bounds = (one.lhs for one in system.equations if one.kind == "complementarity")
    free = not any(holds(bound, [u]) and holds(bound, pressures) for bound in bounds)
    if free and system.domain.axes > 1 and (without := eliminate(system, control, priced)) is not system:
        return _with(without, record)
    if not priced.plain:
        priced = replace(priced, step=step)
        branches = tuple(_branches(priced)) if free and system.domain.axes == 1 else ()
        record = replace(record, step=step, equation=condition.label, branches=branches)
    return _with(_restated(system, {condition.label: priced.sides}), record)


def _branches(condition: Projection) -> Iterator[tuple[Expr, bool]]:
    """In the order of rising control: each level that it can stay at, and the slope that vanishes between two."""
    u, kinked = condition.value, condition.weight != 0
    levels = [condition.lower, *[Clip(condition.kink, condition.lower, condition.upper)] * kinked, condition.upper]
    for index, level in enumerate(levels):
        if index and level != levels[index - 1]:
            yield condition.slope + condition.weight * (2 * index - 3), False
        if not level.is_infinite and level not in levels[:index]:
            yield u - level, True


def smoothed_complementarity(problem: ScalarProblem) -> ScalarProblem:
    """`min(a, b) = 0` becomes `a + min(b, 0)/smoothing = 0`, where `b` has fewer derivatives than `a`."""
    count = sum(len(obstacles(problem, one)[1]) for one in problem.equations)
    numbers, equations = iter(_numbers(problem, count, "smoothing")), []
    for equation in problem.equations:
        operator, gaps = obstacles(problem, equation)
        for way, gap in gaps:
            operator -= way * Maximum(-way * gap, 0) / (number := next(numbers))
            problem = _with(problem, Smoothed(number, -way * gap, equation.region or Whole(), equation.span))
        equations.append(replace(equation, lhs=operator, rhs=sympy.S.Zero) if gaps else equation)
    return replace(problem, equations=tuple(equations))


def _numbers(problem: ScalarProblem, count: int, stem: str) -> list[sympy.Symbol]:
    taken = {*problem.names, *problem.adjoint_names}
    return [sympy.Symbol(name, real=True) for name in fresh(count, (stem, f"{stem}_"), taken)]


def _with(problem: ScalarProblem, record: Smoothed) -> ScalarProblem:
    numbers = (Unknown(number, 1.0, record.span, "smoothing") for number in (record.number, record.step) if number)
    return replace(problem, unknowns=(*problem.unknowns, *numbers), smoothings=(*problem.smoothings, record))

"""A derived problem in the user's own terms: its equations back in their coordinates, and its reports as stated."""

import re
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import shortest, size
from pinnc.derive.printing.equations import _as_jump, is_interface_condition
from pinnc.derive.printing.operators import PrintedOperator
from pinnc.derive.printing.spelling import Speller
from pinnc.derive.surfaces import sides
from pinnc.geometry import Whole
from pinnc.model.fixing import times, weight
from pinnc.model.mapping import Change
from pinnc.model.nodes import Along, Over, normal
from pinnc.model.problem import Equation, ScalarObjective, ScalarProblem


def restored(problem: ScalarProblem) -> ScalarProblem:
    """Only for printing: its regions and its domain stay those of the chart."""
    problem = problem.unsplit or problem
    ties = {one.label: one.singular for one in problem.equations if one.is_jump and one.singular}
    shown = (
        replace(e, lhs=ties[e.label][0], rhs=ties[e.label][1]) if e.label in ties else e for e in problem.equations
    )
    problem = replace(problem, equations=tuple(shown))
    problem = replace(problem, eliminated=tuple(pair for pair in problem.eliminated if pair[0].role != "report"))
    if problem.unmapped and problem.chart and problem.chart.lines:  # whose map has no short inverse
        return replace(problem, equations=problem.unmapped.equations, onset=(), smoothings=(), sharp=None)
    if (back := problem.change(back=True)) is None:
        return problem
    return replace(
        problem,
        equations=tuple(_equation(problem, back, equation) for equation in problem.equations),
        functions=tuple(replace(one, lower=back(one.lower), upper=back(one.upper)) for one in problem.functions),
        eliminated=tuple((function, _tidied(back, value)) for function, value in problem.eliminated),
        onset=tuple((back(quantity), back(jump)) for quantity, jump in problem.onset),
        objectives=tuple(_objective(problem, back, objective) for objective in problem.objectives),
        cost=problem.cost and replace(problem.cost, expression=back(problem.cost.expression)),
        sharp=problem.sharp and restored(problem.sharp),
    )


def _tidied(back: Change, expression: Expr) -> Expr:
    """In the user's coordinates, with the sizes cancelled: inside functions too, and out of integrals."""
    scales = [scale for x in back.stretches if (scale := back.scale(x)).free_symbols <= back.chart.unknowns]

    def visit(node: sympy.Basic) -> sympy.Basic:
        if node.is_Atom or not isinstance(node, Expr) or isinstance(node, sympy.Derivative):
            return node
        parts = tuple(map(visit, node.args))
        if isinstance(node, Over | Along):
            factors = (sympy.S.One, *scales, *(1 / scale for scale in scales))
            inner, factor = min(((_times(1 / f, parts[0]), f) for f in factors), key=lambda pair: size(pair[0]))
            return factor * node.func(inner, *parts[1:])
        whole = node if parts == node.args else node.func(*parts)
        return shortest(whole) if whole.is_Add or whole.is_Mul else whole

    unit = sympy.Add(*(normal(axis) ** 2 for axis in range(len(back.space))))
    return visit(back(expression)).xreplace({unit: sympy.S.One} if unit.is_Add else {})


def _times(factor: Expr, side: Expr) -> Expr:
    return min(shortest(factor * side), shortest(times(factor, side)), key=size)


def _equation(problem: ScalarProblem, back: Change, equation: Equation) -> Equation:
    """Without the factor that the map has put on it. Off the interior, that is whichever leaves it shortest."""
    if is_interface_condition(equation):
        return _jump(problem, back, equation)
    scales, whole = (
        [back.scale(x) for x in back.stretches],
        weight(problem, back, sympy.Add(*problem.coordinates), Whole()),
    )
    factors = [sympy.S.One, whole, whole / sympy.Mul(*scales), *scales, *(1 / scale for scale in scales)]
    if equation.region == Whole() and equation.kind in ("adjoint", "variation"):
        factors = [weight(problem, back, equation.residual, Whole())]

    def plain(pair: tuple[Expr, Expr]) -> tuple[Expr, Expr]:
        left, right = (_tidied(back, side) for side in pair)
        forms = ((_times(factor, left), _times(factor, right)) for factor in dict.fromkeys(factors))
        return min(forms, key=lambda form: sum(map(size, form)))

    (lhs, rhs), singular = plain((equation.lhs, equation.rhs)), equation.singular and plain(equation.singular)
    return replace(equation, lhs=lhs, rhs=rhs, singular=singular, origin=_origin(problem, equation.origin))


def _jump(problem: ScalarProblem, back: Change, equation: Equation) -> Equation:
    """The two sides of an interface are a nudge apart in the user's coordinates too."""
    left, right = _as_jump(Speller(problem, strict=False), equation)
    if isinstance(left, PrintedOperator) and equation.region:
        ahead, behind = sides(problem, _tidied(back, left.operands[0]), equation.region)
        return replace(equation, lhs=ahead - behind, rhs=_tidied(back, right))
    return replace(equation, lhs=back(left), rhs=back(right))


def _origin(problem: ScalarProblem, words: str) -> str:
    """`at t = T` for `at t = 1`."""
    axes = {x.name: axis for axis, x in enumerate(problem.coordinates)}

    def placed(found: re.Match[str]) -> str:
        return f"{found[1]} = {problem.spelled(axes[found[1]], float(found[2]))}" if found[1] in axes else found[0]

    return re.sub(r"(?<= at )(\S+) = (-?[0-9.]+(?:e[-+][0-9]+)?)", placed, words)


def _objective(problem: ScalarProblem, back: Change, objective: ScalarObjective) -> ScalarObjective:
    variables = problem.coordinates[: problem.domain.axes - len(problem.domain.ranges)]
    measure = sympy.S.One if objective.region is None else back.measure(objective.region, variables)
    factor = 1 / sympy.sqrt(1 / measure) if objective.squared else measure
    return replace(objective, integrand=factor * _tidied(back, objective.integrand))

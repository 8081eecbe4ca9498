"""The Lagrangian J - int(p*(lhs - rhs)) + mu*(bound), with a named multiplier for each constraint that needs one."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import sympy
from sympy import Expr

from pinnc.components import same_part, whole_name
from pinnc.derive.calculus import ELSEWHERE, carriers, leaves
from pinnc.derive.sites import Site, indicator, integrate, region_axes, restricted, settled, sites
from pinnc.derive.walls import bodies, faces_forward, is_body, on_body
from pinnc.diagnostics import error
from pinnc.geometry import Both, Slice, Where, Whole
from pinnc.model.nodes import Over, is_normal, substitute
from pinnc.model.problem import Equation, Function, Limit, ScalarProblem, Stated, Unknown

Statement = TypeVar("Statement", bound=Stated)


@dataclass(frozen=True)
class Lagrangian:
    """`conditions` hold pointwise on the boundary or at an end of time. Their multipliers are eliminated, unnamed."""

    terms: tuple[Stated, ...]
    conditions: tuple[tuple[Equation, Site], ...]
    multipliers: Mapping[str, Function | Unknown]  # by the label of the equation
    prices: tuple[Unknown, ...]  # one for each of the problem's bounds
    pressures: tuple[Function, ...]  # the multipliers of its limits, whose terms come last

    @property
    def duals(self) -> dict[Expr, Function | Unknown]:
        return {symbol(dual): dual for dual in (*self.multipliers.values(), *self.prices, *self.pressures)}


def symbol(declared: Function | Unknown) -> Expr:
    return declared.applied if isinstance(declared, Function) else declared.symbol


def primals(problem: ScalarProblem) -> dict[Expr, Function | Unknown]:
    """Everything that is varied."""
    everything: tuple[Function | Unknown, ...] = (*problem.functions, *problem.unknowns)
    return {symbol(declared): declared for declared in everything}


def free_axes(problem: ScalarProblem, expression: Expr) -> frozenset[int]:
    free = expression.free_symbols
    return frozenset(axis for axis, coordinate in enumerate(problem.coordinates) if coordinate in free)


def patch(problem: ScalarProblem, declared: Function | Unknown) -> Expr:
    """1 where a control on a patch acts, and 0 elsewhere. It is 1 for everything else."""
    return (
        indicator(problem, declared.region)
        if isinstance(declared, Function) and restricted(declared.region)
        else sympy.S.One
    )


def confined(problem: ScalarProblem) -> ScalarProblem:
    """The problem in which a control on a patch is zero outside it."""
    for control in (
        function for function in problem.functions if function.role == "control" and restricted(function.region)
    ):
        values = {control.applied: patch(problem, control) * control.applied}
        for statement in statements(problem):
            if any(read.axes for read in problem.reads(statement.expression) if read.function == control.name):
                raise error(
                    f"`{control.name}` acts on a patch, so it jumps and has no derivative",
                    statement.span,
                    "let the control act everywhere, and multiply it by `if(inside(...), 1, 0)` in the equation",
                )
            values |= {node: node for node in statement.expression.atoms(Over) if node.region == control.region}
        problem = substituted(problem, values)
        for statement in statements(problem):
            if statement.expression.has(sympy.zoo, sympy.nan):
                hint = "integrate this term over the control's own patch"
                raise error(
                    f"this is infinite outside the patch of `{control.name}`, where it is 0", statement.span, hint
                )
    return replace(problem, equations=tuple(on_its_body(problem, equation) for equation in problem.equations))


def on_its_body(problem: ScalarProblem, equation: Equation) -> Equation:
    """An equation in a body's interior, at all times or at some, without the cases that do not arise there."""
    region = equation.region
    if not isinstance(region, Where) or (body := replace(region, region=Whole())) not in bodies(problem):
        return equation
    if any(axis < problem.domain.space for axis in region_axes(problem, region.region)):
        return equation
    lhs, rhs = (on_body(problem, side, body) for side in (equation.lhs, equation.rhs))
    return replace(equation, lhs=lhs, rhs=rhs)


def statements(problem: ScalarProblem) -> Iterator[Stated]:
    """The equations, the bounds and the cost."""
    yield from (Stated(equation.residual, equation.span) for equation in problem.equations)
    yield from (*problem.bounds, *problem.limits)
    yield from filter(None, [problem.minimize])


def substituted(problem: ScalarProblem, values: Mapping[Expr, Expr]) -> ScalarProblem:
    """The problem with values in place of functions, wherever it uses them."""

    def stated(statement: Statement) -> Statement:
        return replace(statement, expression=substitute(statement.expression, values))

    if not values:
        return problem
    return replace(
        problem,
        equations=tuple(
            replace(old, lhs=substitute(old.lhs, values), rhs=substitute(old.rhs, values)) for old in problem.equations
        ),
        minimize=problem.minimize and stated(problem.minimize),
        cost=problem.cost and stated(problem.cost),
        bounds=tuple(map(stated, problem.bounds)),
        limits=tuple(map(stated, problem.limits)),
        reports={name: stated(report) for name, report in problem.reports.items()},
        eliminated=tuple((control, substitute(value, values)) for control, value in problem.eliminated),
        curvature=tuple(replace(part, integrand=substitute(part.integrand, values)) for part in problem.curvature),
    )


def only_differentiated(problem: ScalarProblem, expressions: list[Expr]) -> set[str]:
    """The functions that the expressions read only under a derivative in space, so that their level is free."""
    reads = [read for expression in expressions for read in problem.reads(expression)]
    levelled = {read.function for read in reads if all(axis >= problem.domain.space for axis in read.axes)}
    return {read.function for read in reads} - levelled


def lagrangian(problem: ScalarProblem) -> Lagrangian:
    assert problem.minimize
    if problem.domain.ranges:
        hint = "give the parameter one value, and change it with `--set`"
        raise error("a cost cannot be minimized for a whole range of a parameter", problem.minimize.span, hint)
    targets, levels = primals(problem), _levels(problem)
    interior, distant, conditions = [], [], []
    for equation in (stated for stated in problem.equations if stated not in levels):
        region = equation.region or Whole()
        axes = free_axes(problem, equation.residual) | region_axes(problem, region)
        if restricted(region) and not is_body(problem, region):
            raise error(
                "under `minimize`, an equation cannot hold on only a part of the interior",
                equation.span,
                "state one equation everywhere, with `if(...)` in its coefficients; or declare a field `on` that part",
            )
        found = sites(problem, region, axes, equation.span)
        pointwise = not any(isinstance(node, ELSEWHERE) for node in carriers(equation.residual, targets))
        parts = (own for site in found for own in settled(problem, site, equation.span))
        if is_body(problem, region) and axes:
            interior.append((equation, found[0]))
        elif axes and pointwise and all(own.on_boundary for own in parts):
            conditions += [(equation, site) for site in found]
        elif len(found) == 1:
            distant.append((equation, found[0]))
        else:
            raise error("this condition needs its own multiplier on each part", equation.span, "state it part by part")

    taken = {*problem.names, *problem.adjoint_names}
    names = _adjoint_names(problem, [equation for equation, _ in interior], taken)
    names |= _fresh_names([equation.label for equation, _ in distant], ("mu", "lambda"), taken)
    multipliers, terms = {}, [problem.minimize]
    for equation, site in (*interior, *distant):
        multipliers[equation.label] = dual = _multiplier(problem, names[equation.label], equation, site)
        integrand = problem.girth_on(site.axes) * symbol(dual) * equation.residual
        paired = integrate(problem, integrand, site, site.axes, equation.span)
        terms.append(Stated(-paired, equation.span))

    prices = []
    for name, bound in zip(fresh(len(problem.bounds), ("mu", "price"), taken), problem.bounds, strict=True):
        prices.append(Unknown(sympy.Symbol(name, real=True), 0.0, bound.span, "multiplier"))
        terms.append(Stated(prices[-1].symbol * bound.expression, bound.span))

    pressures = []
    for name, limit in zip(fresh(len(problem.limits), ("mu", "nu"), taken), problem.limits, strict=True):
        if any(map(is_normal, limit.expression.free_symbols)) and not faces_forward(problem, limit.region):
            hint = "name the two shapes in the order of the first condition there"
            raise error("this bound's normal points against that of the conditions on its interface", limit.span, hint)
        axes = free_axes(problem, limit.expression) | region_axes(problem, limit.region)
        applied = sympy.Function(name, real=True)(*(problem.coordinates[axis] for axis in sorted(axes)))
        pressures.append(Function(name, name, applied, "adjoint", limit.span, limit.region))
        terms.append(over_limit(problem, limit, applied * limit.expression))
    return Lagrangian(tuple(terms), tuple(conditions), multipliers, tuple(prices), tuple(pressures))


def over_limit(problem: ScalarProblem, limit: Limit, integrand: Expr) -> Stated:
    """The integral over the region on which a bound holds, along the coordinates that it has."""
    axes = free_axes(problem, limit.expression) | region_axes(problem, limit.region)
    found = sites(problem, limit.region, axes, limit.span)
    parts = (integrate(problem, problem.girth_on(axes) * integrand, site, axes, limit.span) for site in found)
    return Stated(sympy.Add(*parts), limit.span)


def fresh(count: int, stems: tuple[str, str], taken: set[str]) -> list[str]:
    return list(_fresh_names([str(index) for index in range(count)], stems, taken).values())


def _levels(problem: ScalarProblem) -> list[Equation]:
    """The conditions that only fix the level of a field such as a pressure. Their multipliers are zero."""
    levels: dict[str, Equation] = {}
    for equation in problem.equations:
        reads = problem.reads(equation.residual)
        if len(reads) != 1 or reads[0].axes or len(leaves(equation.residual) & primals(problem).keys()) != 1:
            continue
        slices = equation.region.parts if isinstance(equation.region, Both) else [equation.region]
        free = free_axes(problem, equation.residual) - {part.axis for part in slices if isinstance(part, Slice)}
        if all(axis >= problem.domain.space for axis in free):
            others = [other.expression for other in statements(problem) if other.expression != equation.residual]
            if reads[0].function in only_differentiated(problem, others):
                levels[reads[0].function] = equation
    return list(levels.values())


def _multiplier(problem: ScalarProblem, name: str, equation: Equation, site: Site) -> Function | Unknown:
    axes = site.axes - {part.axis for part in site.fixed if isinstance(part, Slice)}
    arguments = [problem.coordinates[axis] for axis in sorted(axes)]
    if not arguments:
        return Unknown(sympy.Symbol(re.sub(r"\[(\d+)\]", r"_\1", name), real=True), 0.0, equation.span, "multiplier")
    applied = sympy.Function(name, real=True)(*arguments)
    region = equation.region if equation.region and axes == site.axes else Whole()
    return Function(name, _statement(name), applied, "adjoint", equation.span, region)


def _statement(label: str) -> str:
    """A label or a name without its index."""
    return re.sub(r"(\[[\d, ]+\])+$", "", whole_name(label))


def _named_after(label: str, name: str) -> str:
    """The name, with the index and the part of the label: `re(p[1])` after `re(interior[1])`."""
    return same_part(label, name + whole_name(label).removeprefix(_statement(label)))


def _adjoint_names(problem: ScalarProblem, equations: list[Equation], taken: set[str]) -> dict[str, str]:
    labels = [equation.label for equation in equations]
    chosen = dict(zip(dict.fromkeys(map(_statement, labels)), problem.adjoint_names, strict=False))
    defaults = _fresh_names(labels, ("p", "adj"), taken)
    return {
        label: _named_after(label, chosen[stem]) if (stem := _statement(label)) in chosen else defaults[label]
        for label in labels
    }


def _fresh_names(labels: list[str], stems: tuple[str, str], taken: set[str]) -> dict[str, str]:
    """A name for each label, such as `p`, or `p1[1]`, `p1[2]` and `p2`. The names join `taken`."""
    groups = list(dict.fromkeys(map(_statement, labels)))
    suffixes = [""] if len(groups) == 1 else [str(number + 1) for number in range(len(groups))]
    choices = itertools.chain(stems[:1], (stems[1] + "o" * extra for extra in itertools.count()))
    stem = next(stem for stem in choices if not any(stem + suffix in taken for suffix in suffixes))
    names = {group: stem + suffix for group, suffix in zip(groups, suffixes, strict=True)}
    taken.update(names.values())
    return {label: _named_after(label, names[_statement(label)]) for label in labels}

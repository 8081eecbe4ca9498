"""The equations and definitions of a derived problem, as statements."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy
from sympy import Expr

from pinnc.components import stem, whole_name
from pinnc.derive.algebra import expanded
from pinnc.derive.onset import first_instant
from pinnc.derive.printing.operators import PrintedOperator
from pinnc.derive.printing.spelling import Speller
from pinnc.derive.printing.wholes import joined_equations, joined_values
from pinnc.derive.surfaces import sides
from pinnc.model.nodes import NUDGE, At, differentiate, substitute, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.syntax import tree


class Line(NamedTuple):
    """A statement with its label, and where it came from in words."""

    label: str
    statement: tree.Statement
    origin: str = ""


def is_interface_condition(equation: Equation) -> bool:
    return equation.lhs.has(NUDGE) or equation.rhs.has(NUDGE)


def stated(speller: Speller) -> Iterator[Line]:
    """The user's own equations, word for word. They hold as written, given the definitions of eliminated controls."""
    labels = {one.span: one.label for one in speller.problem.equations if not one.origin}
    for statement in speller.declared.statements:
        if isinstance(statement, tree.Equation) and statement.span in labels:
            yield Line(stem(labels[statement.span]), statement, f"line {statement.span.line}")


def derived(speller: Speller) -> Iterator[Line]:
    """The equations that the derivation added, except on interfaces. Components are regrouped where that is simple."""

    def group(equation: Equation) -> tuple[str, object]:
        return _without_index(equation.label), equation.region

    added = [one for one in speller.problem.equations if one.origin and not is_interface_condition(one)]
    groups: dict[tuple[str, object], list[Equation]] = {}
    for equation in joined_equations(added):
        groups.setdefault(group(equation), []).append(equation)
    for (label, _), components in groups.items():
        first, speller.where = components[0], components[0].span
        clauses = speller.regions.clauses(first.region)
        pairs = [one.singular or (one.lhs, one.rhs) for one in components]
        left, right = (speller.vector(side) if pairs[1:] else None for side in zip(*pairs, strict=True))
        if left and right:
            yield Line(label, tree.Equation(None, left, "=", right, *clauses), _without_index(first.origin))
            continue
        for one, (lhs, rhs) in zip(components, pairs, strict=True):
            statement = tree.Equation(None, speller.expression(lhs), "=", speller.expression(rhs), *clauses)
            yield Line(one.label, statement, one.origin)


def on_interfaces(speller: Speller) -> Iterator[Line]:
    """Written with `jump(q)`: the value just ahead of the surface, where its normal points, less the one behind."""
    for equation in filter(is_interface_condition, speller.problem.equations):
        left, right = _as_jump(speller, equation)
        clauses = speller.regions.clauses(equation.region)
        statement = tree.Equation(None, speller.expression(left), "=", speller.expression(right), *clauses)
        yield Line(equation.label, statement, equation.origin)


def at_onset(speller: Speller) -> Iterator[Line]:
    for quantity, jump in speller.problem.onset:
        left, right = speller.expression(PrintedOperator("jump", quantity)), speller.expression(jump)
        yield Line("", tree.Equation(None, left, "=", right, *speller.regions.clauses(first_instant(speller.problem))))


def eliminated(speller: Speller) -> Iterator[Line]:
    for name, members in itertools.groupby(speller.problem.eliminated, lambda pair: pair[0].group):
        definitions = list(members)
        controls, values = [control for control, _ in definitions], list(joined_values(definitions).values())
        speller.where = controls[0].span
        value = vector(speller, values)
        if (
            speller.problem.domain.symmetry
            and len(speller.problem.space) == 1 == len(values)
            and whole_name(controls[0].name) != name
        ):
            value = speller.spelled(
                speller.operators.tidied(values[0]) * PrintedOperator("grad", *speller.problem.space)
            )
        yield Line(f"control {name}", tree.Let(tree.Name(name), (), value), f"varying {name}")


def smoothed(trained: ScalarProblem) -> Iterator[Line]:
    """What stands in for each complementarity, and for the condition on each control that enters linearly."""
    if not trained.smoothings:
        return
    speller, numbers = Speller(trained, strict=False), [one.number for one in trained.smoothings]
    assert trained.sharp
    sharp = {function.name for function, _ in trained.sharp.eliminated}
    for function, value in trained.eliminated:
        if function.name not in sharp:
            speller.where = function.span
            statement = tree.Equation(None, tree.Name(function.name), "=", speller.expression(value), None, None)
            yield Line("", statement, f"line {function.span.line}")
    prices = [one.number for one in trained.smoothings if one.control]
    kind, changed = ("gradient", prices) if trained.cost else ("stated", numbers)
    for equation in trained.equations:
        if equation.kind == kind and equation.residual.has(*changed):
            speller.where, clauses = equation.span, speller.regions.clauses(equation.region)
            left, right = speller.expression(equation.lhs), speller.expression(equation.rhs)
            yield Line("", tree.Equation(None, left, "=", right, *clauses), f"line {equation.span.line}")


def vector(speller: Speller, components: Iterable[Expr]) -> tree.Expression:
    """A scalar, an expression between vectors, or else a tuple."""
    first, *others = components
    if not others:
        return speller.expression(first)
    return speller.vector([first, *others]) or tree.Vector(tuple(map(speller.expression, (first, *others))))


def _without_index(text: str) -> str:
    return re.sub(r"\[\d+\]", "", text)


def _close(expression: Expr) -> Expr:
    """With the nudge only where it picks a side: not in a plain factor such as `r`."""
    if expression.is_Add or expression.is_Mul or expression.is_Pow:
        return expression.func(*map(_close, expression.args))
    return sympy.S.Zero if expression == NUDGE else expression


def _as_jump(speller: Speller, equation: Equation) -> tuple[Expr, Expr]:
    """The two sides with `jump`, if that says the same; or else as they are."""
    problem, residual = speller.problem, _close(equation.residual)
    if equation.kind == "impulse":  # a factor reads what is continuous, so its side does not matter
        read = residual.atoms(At)
        steady = (node for node in read if node.xreplace({NUDGE: -NUDGE}) not in read)
        residual = residual.xreplace({node: substitute(node, {NUDGE: sympy.S.Zero}) for node in steady})
    flat = sympy.Add.make_args(expanded(residual))
    load = sympy.Add(*(term for term in flat if not term.has(NUDGE)))

    def is_ahead(term: Expr) -> bool:
        steps = (value for node in walk(term) if isinstance(node, At) for value in node.place.values())
        return any(differentiate(step, NUDGE).as_coeff_Mul()[0] > 0 for step in steps)

    quantity = substitute(sympy.Add(*filter(is_ahead, flat)), {NUDGE: sympy.S.Zero})
    assert equation.region
    ahead, behind = sides(problem, quantity, equation.region)
    if expanded(_close(ahead - behind) + load - residual) != 0:
        return equation.lhs, equation.rhs
    way = -1 if quantity.could_extract_minus_sign() else 1
    return PrintedOperator("jump", way * quantity), -way * load

"""Conditions that hold no field, such as `rate(0) = 0` or `a + b = 1`."""

from collections.abc import Sequence

import sympy

from pinnc.model.nodes import LawAt
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.spec import LawNumbers


def ties_of(problem: ScalarProblem) -> list[Equation]:
    return [one for one in problem.equations if not problem.reads(one.residual)]


def tied_weights(problems: Sequence[ScalarProblem]) -> tuple[str, ...] | None:
    """For each tie, a weight of a law's quadratic that can meet it.

    None unless all problems have the same ties, which are linear in the values and slopes of laws at known arguments.
    """
    first, *others = (
        [own.written_out(one.residual).xreplace(dict(own.parameters)) for one in ties_of(own)] for own in problems
    )
    if not first or any(own != first for own in others):
        return None if first or any(others) else ()
    s, whole = sympy.Dummy(), sympy.Tuple(*first)
    weights = {law.symbol: list(map(sympy.Symbol, LawNumbers.of(law.name).weights[:3])) for law in problems[0].laws}
    reads = {node: sympy.Dummy() for node in whole.atoms(LawAt) if node.argument.is_number}
    if not reads or not all(one.is_number for one in sympy.Matrix(whole.xreplace(reads)).jacobian([*reads.values()])):
        return None
    if not all(one.is_number for one in whole.xreplace(dict.fromkeys(reads, 0))):
        return None
    quadratics = {law: sum(weight * s**power for power, weight in enumerate(own)) for law, own in weights.items()}
    values = {node: sympy.diff(quadratics[node.symbol], s, node.order).subs(s, node.argument) for node in reads}
    columns = [weight for own in weights.values() for weight in own]
    _, pivots = sympy.Matrix(whole.xreplace(values)).jacobian(columns).rref()
    return tuple(columns[j].name for j in pivots) if len(pivots) == len(first) else None

"""Linearized conditions, used to remove from a form the traces that they tie to others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import cancelled, shortest, summed
from pinnc.derive.cells import PlaceCell
from pinnc.derive.controls import is_bounded
from pinnc.derive.traces import Form, Trace
from pinnc.diagnostics import error
from pinnc.model.nodes import Opaque
from pinnc.model.problem import Equation, Function


@dataclass(frozen=True)
class Condition:
    """A form that is zero for every admissible variation. One that is `inherited` comes from a larger place.

    The form holds one more trace, whose target is `Opaque(label)` and stands for minus the variation of the stated
    equation. Elimination thus leaves each multiplier behind, as the coefficient of that trace.
    """

    form: Form
    equation: Equation
    inherited: bool

    @property
    def traces(self) -> list[Trace]:
        return [trace for trace in self.form if not isinstance(trace.target, Opaque)]


def constrained(
    cell: PlaceCell, form: Form, conditions: list[Condition], functions: Mapping[Expr, Function]
) -> tuple[Form, set[Trace]]:
    """The form on admissible variations, and the traces that are held at zero. `functions` vary freely on the cell."""
    fixed, pending = set(), list(conditions)

    def rank(trace: Trace) -> tuple[bool, bool, int]:
        return (
            trace.target in functions,
            trace.target in functions and functions[trace.target].role == "field",
            trace.order,
        )

    while pending := [condition for condition in pending if condition.traces]:
        condition = max(pending, key=lambda other: max(map(rank, other.traces)))
        pending.remove(condition)
        best = max(map(rank, condition.traces))
        differentiated = {trace.base for trace in condition.traces if trace.along}
        pivots = [
            trace
            for trace in condition.traces
            if trace.target in functions and rank(trace) == best and trace.base not in differentiated
            if cell.never_zero(condition.form[trace])
            if len(condition.traces) == 1 or not is_bounded(functions[trace.target])
        ]
        if not pivots:
            if condition.inherited:
                continue
            raise error(
                "no adjoint condition can be derived from this condition",
                condition.equation.span,
                "on all of its region, it must determine a field's value or a derivative across the boundary",
            )
        pivot = pivots[0]
        fixed |= {pivot} if len(condition.traces) == 1 else set()
        form = _without(cell, form, pivot, condition.form)
        pending = [replace(other, form=_without(cell, other.form, pivot, condition.form)) for other in pending]
    return form, fixed


def _without(cell: PlaceCell, form: Form, pivot: Trace, condition: Form) -> Form:
    """Subtracts multiples of a condition and of its tangential derivatives, until the pivot is gone."""
    while tied := [trace for trace in form if trace.base == pivot]:
        trace = max(tied, key=lambda other: len(other.along))
        differentiated = condition
        for axis in reversed(trace.along):
            differentiated = cell.frame.differentiated(differentiated, axis)
        multiplier = _ratio(form[trace], condition[pivot])
        changed = summed(
            [*((key, form.get(key, 0) - multiplier * rate) for key, rate in differentiated.items() if key != trace)]
        )
        form = {key: rate for key, rate in form.items() if key not in differentiated} | cell.pruned(changed)
    return form


def _ratio(numerator: Expr, denominator: Expr) -> Expr:
    quotient = numerator / denominator
    return quotient if isinstance(denominator, sympy.Number) else shortest(cancelled(quotient))

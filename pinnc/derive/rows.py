"""The equations that make a form vanish on one cell, each reduced by those that set a trace to zero."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, combined, denominators, expanded, shortest
from pinnc.derive.calculus import derivative, holds, jet, variation
from pinnc.derive.cells import PlaceCell
from pinnc.derive.traces import Form, Trace
from pinnc.model.nodes import is_normal, normal

ZERO, ONE = sympy.S.Zero, sympy.S.One


class Row(NamedTuple):
    """`lhs = rhs`, from varying a target. A `gradient` is `lhs = 0` only where no bound or kink is in the way."""

    target: Expr
    lhs: Expr
    rhs: Expr
    gradient: bool = False


@dataclass(frozen=True)
class Share:
    """A part of the first variation: the integral over a cell of `weight` times the `trace` of a residual.

    The residual is that of a derived row, or the variation of the stated condition with that label, or 1.
    """

    cell: PlaceCell
    weight: Expr
    source: Row | str | None = None
    trace: Trace = Trace(ONE)  # noqa: RUF009


class TraceRows:
    """From the coefficient of each independent trace to `rows`, and to the `shares` that account for them."""

    def __init__(self, cell: PlaceCell, form: Form, adjoints: Collection[Expr], gradients: Collection[Trace]) -> None:
        self.cell, self.adjoints = cell, adjoints
        self.zeros: dict[Trace, Row] = {}
        self.shares: list[Share] = []
        pending = dict(sorted(form.items(), key=lambda item: -item[0].order))
        while cell.place.on_boundary and self._find_zeros(pending, gradients):
            pass
        self.rows = list(self.zeros.values())
        for trace, coefficient in pending.items():
            self._add_row(trace, coefficient, trace in gradients)

    def is_zero(self, expression: Expr, target: Expr) -> bool:
        """Whether the rows that set a trace to zero make an expression vanish."""
        form = self._linear(expression, target)
        return form is not None and all(trace.base in self.zeros for trace in form)

    def _terms(self, expression: Expr, target: Expr) -> dict[Expr, Expr]:
        """An adjoint equation is collected by its adjoints, and any other by the function that was varied."""
        leading = self.adjoints if holds(expression, self.adjoints) else [target]
        return collected(expression, lambda node: holds(node, leading))

    def _linear(self, expression: Expr, target: Expr) -> Form | None:
        """The expression in traces, unless it is not homogeneous and linear in them."""
        terms = self.cell.pruned(self._terms(expression, target))
        if not all(jet(key)[0] in (target, *self.adjoints) and self.cell.spans(jet(key)[0]) for key in terms):
            return None
        return self.cell.form(terms)

    def _find_zeros(self, pending: Form, gradients: Collection[Trace]) -> bool:
        """Settles the equations that are homogeneous in as many traces as there are equations, and regular."""
        forms = {trace: self._linear(pending[trace], trace.target) for trace in pending if trace not in gradients}
        groups: dict[frozenset[Trace], dict[Trace, Form]] = {}
        for trace, form in forms.items():
            if form is not None:
                groups.setdefault(frozenset(key for key in form if key.base not in self.zeros), {})[trace] = form
        settled = False
        for group in groups.values():
            unknowns = [key for key in next(iter(group.values())) if key.base not in self.zeros]
            if unknowns and not self._regular(group, unknowns):
                continue
            frame = replace(self.cell.frame, normal=tuple(map(normal, range(len(self.cell.frame.normal)))))
            for key, trace in zip(unknowns, group, strict=False):
                self.zeros[key] = Row(trace.target, expanded(frame.apply(key, key.target)), ZERO)
            for trace, form in group.items():
                self._account(trace, form)
                del pending[trace]
            settled = True
        return settled

    def _regular(self, group: Mapping[Trace, Form], unknowns: list[Trace]) -> bool:
        if len(group) < len(unknowns) or any(key.along for key in unknowns):
            return False
        traces = list(group)[: len(unknowns)]
        matrix = [[group[trace][key] for key in unknowns] for trace in traces]
        # A flux such as y*p*normal may vanish with the state. The leading coefficient of a higher order may not.
        if any(trace.order == 0 for trace in traces) and any(
            self.cell.problem.reads(entry) for row in matrix for entry in row
        ):
            return False
        if len(unknowns) == 1:
            return self.cell.never_zero(matrix[0][0])
        values = np.moveaxis(np.array([[self.cell.values(entry) for entry in row] for row in matrix]), -1, 0)
        return bool(np.isfinite(values).all() and np.all(np.linalg.matrix_rank(values) == len(unknowns)))

    def _test(self, trace: Trace) -> Expr:
        return self.cell.frame.apply(trace, variation(trace.target))

    def _account(self, trace: Trace, form: Form) -> None:
        for key, factor in form.items():
            along = Trace(ONE, along=key.along)
            self.shares.append(Share(self.cell, factor * self._test(trace), self.zeros[key.base], along))

    def _add_row(self, trace: Trace, coefficient: Expr, gradient: bool) -> None:
        cell, terms = self.cell, self._terms(coefficient, trace.target)
        for key in [key for key in terms if self._is_plainly_zero(key)]:
            self._account(trace, cell.form({key: terms.pop(key)}))
        # A pivot such as normal[1] may pass through zero, where the equation still holds by continuity.
        poles = [base for base in denominators(combined(terms)) if any(map(is_normal, base.free_symbols))]
        scale = (ONE if gradient else sympy.Mul(*poles)) / cell.problem.girth_on(cell.place.axes)
        # Terms that vanish only with a component of the normal stay, so that `dn(p)` remains whole.
        terms = {key: short for key, factor in terms.items() if (short := cell.shortest(shortest(factor * scale))) != 0}
        if not cell.pruned(terms):
            return
        if gradient:
            self.shares.append(Share(cell, combined(terms) / scale * self._test(trace)))
            self.rows.append(Row(trace.target, combined(terms), ZERO, gradient=True))
            return
        rest, usual = terms.pop(ONE, ZERO), -1 if holds(coefficient, self.adjoints) else 1
        forms = {
            side: Row(trace.target, combined({key: side * factor for key, factor in terms.items()}), -side * rest)
            for side in (usual, -usual)
        }
        repeats = ((side, row) for side, form in forms.items() for row in self.rows if row[1:] == form[1:])
        side, row = next(repeats, (usual, forms[usual]))
        self.rows += [] if row in self.rows else [row]
        self.shares.append(Share(cell, side / scale * self._test(trace), row))

    def _is_plainly_zero(self, key: Expr) -> bool:
        """Whether a value or a derivative is zero, whatever the normal of the cell may be."""
        if jet(key)[0] not in {trace.target for trace in self.zeros}:
            return False
        return all(
            trace.base in self.zeros for trace in self.cell.frame.form({derivative(self.cell.problem, key): ONE})
        )

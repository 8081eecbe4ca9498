"""What half lines and whole lines ask of a problem: a map that suits it, conditions at the ends, and their limits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy
from sympy import Expr

from pinnc.geometry import Slice
from pinnc.model.asymptotics import BLUR
from pinnc.model.calculus import holds_unknown
from pinnc.model.chart import Chart
from pinnc.model.faults import Fault, Faults
from pinnc.model.lengths import measured
from pinnc.model.mapping import Change
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.regions import is_interior
from pinnc.model.scope import Scope
from pinnc.model.tails import Tails


def fitted_chart(stated: ScalarProblem, change: Change, faults: Faults) -> Chart:
    """For a problem that was lowered under any map of its lines."""
    chart = change.chart
    span = chart.stretches[next(iter(chart.lines))].span
    if stated.minimize:
        hint = "state the cost on a long interval; `pinnc derive` then prints equations that may hold on a line"
        faults.add("a `minimize` cannot be solved on a domain with no end", stated.minimize.span, hint)
    elif not stated.observations:  # which may take the place of conditions
        _check_conditions(stated, change, faults)
    faults.stop_if_any()
    with faults.gathered(span):
        tails = Tails(stated, measured(stated, chart))
        chart = tails.charted(tails.powers)
        for equation, end in tails.contradictions():
            hint = "see that the stated limits meet it, and that its data settle, as fast as the file's integrals need"
            faults.add(f"no solution that settles can meet this as far as {end}", equation.span, hint)
    faults.stop_if_any()
    return chart


def _check_conditions(stated: ScalarProblem, change: Change, faults: Faults) -> None:
    """A function on the fixed domain is bounded, so it would pass for the only solution where others grow."""
    interior = [one for one in stated.equations if is_interior(one.region) and stated.reads(one.residual)]
    parts = [(one, *part) for one in stated.equations for part in change.ends.parts(one.region)]
    for end in change.chart.ends:
        x, domain = end.coordinate, stated.domain
        axis, names = stated.coordinates.index(x), [one.name for one in stated.functions]
        along = [one for one in interior if x in one.residual.free_symbols]
        orders = np.full((len(along), len(names)), -1000)  # where a function is absent from an equation
        for row, equation in zip(orders, along, strict=True):
            for read in stated.reads(equation.residual):
                row[names.index(read.function)] = max(row[names.index(read.function)], read.axes.count(axis))
        there = [one for one, _, own in parts if own == end]
        read_there = {read.function for one in there for read in stated.reads(one.residual)}
        highest = dict(zip(names, orders.max(axis=0, initial=0), strict=True))
        lacking = [name for name in names if highest[name] > bool(there or domain.time) and name not in read_there]
        if not lacking:
            continue
        from scipy.optimize import linear_sum_assignment  # slow to import

        needed = np.maximum(orders[linear_sum_assignment(orders, maximize=True)], 0).sum()
        finite = [Slice(axis, float(side[axis])) for side in (domain.lower, domain.upper)]
        given = sum(
            part is None
            or x not in one.residual.free_symbols
            or (isinstance(part, Slice) and part.axis == axis)
            or any(domain.overlap(part, face) for face in finite)
            for one, part, _ in parts
        )
        given += needed // 2 if domain.pole and domain.pole.axis == axis else 0
        if given < needed + len(stated.unknowns):
            function = next(one for one in stated.functions if one.name == lacking[0])
            hint = f"state its limit, as in `{function.name} = 0 at {end}`, or that of a derivative"
            faults.add(f"`{function.group}` has no condition at {end}", function.span, hint)


def at_ends(equation: Equation, change: Change, scope: Scope) -> Iterator[tuple[Equation, bool]]:
    """An equation's parts, and whether each is on the fixed domain already, as a limit at an end is.

    A limit that the form of its function has built in says nothing more, and is left out.
    """
    parts = change.ends.parts(equation.region)
    for region, end in parts:
        if end is None:
            yield replace(equation, region=region), False
            continue
        limit = change.ends.approach(end).require_limit(change(change.ends.facing(equation.residual, end)))
        if holds_unknown(scope, limit):
            label = f"{equation.label} at {end}" if len(parts) > 1 else equation.label
            yield replace(equation, label=label, lhs=limit, rhs=sympy.S.Zero, region=region), True
        elif sympy.expand(scope.closed_form(limit)) != 0:
            hint = "a function that settles has no slope there; keep one of the conditions"
            raise Fault(f"this cannot hold together with the other conditions at {end}", hint)


def as_rest(change: Change, function: Expr, value: Expr) -> Expr:
    """A guess on the fixed domain, as one for what the function's form leaves. It need not fall as fast."""
    if (form := change.chart.forms.get(function)) is None:
        return value
    left = value - change(form.base)
    rest = left / change.ends.weighted(sympy.S.One, function, ())
    return rest if all(change.ends.approach(end).order(rest) > -BLUR for end in form.powers) else left

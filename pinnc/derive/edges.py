"""The terms that integration by parts along a wall leaves on its edges. They must vanish, or cancel in pairs."""

from dataclasses import dataclass

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import on_sphere, shortest
from pinnc.derive.cells import Cell
from pinnc.derive.rows import Rows
from pinnc.derive.traces import Trace
from pinnc.diagnostics import Span, error


@dataclass(frozen=True)
class Wall:
    """A cell whose edges carry `flows[trace] . conormal` times each trace of the variation."""

    rows: Rows
    fixed: set[Trace]
    flows: dict[Trace, dict[int, Expr]]

    @property
    def cell(self) -> Cell:
        return self.rows.cell


def require_cancelling(walls: list[Wall], span: Span) -> None:
    for wall in walls:
        for trace, flow in wall.flows.items():
            if wall.cell.closed or all(wall.rows.is_zero(rate, trace.target) for rate in flow.values()):
                continue
            if not all(_cancels(wall, other, trace) for other in walls):
                raise error(
                    f"varying `{trace.target.name}` leaves a force concentrated at a corner or an edge of the boundary",
                    span,
                    f"prescribe `{trace.target.name}` on the neighbouring parts, or avoid derivatives along the boundary",
                )


def _cancels(wall: Wall, other: Wall, trace: Trace) -> bool:
    """Where walls with normals n and m meet, the conormals are parallel to the tangential parts of m and of n."""
    n, value = wall.cell.frame.normal, not trace.along and not trace.normal
    smooth = wall.cell.ball is not None or not n[0].is_Symbol
    if (value and trace in other.fixed) or other.cell.closed or (other is wall and smooth):
        return True
    flow, counterflow = wall.flows[trace], other.flows.get(trace, {}) if value else {}
    zeros = {key.target: sympy.S.Zero for key in (*wall.rows.zeros, *other.rows.zeros) if key.order == 0}
    for face in other.cell.faces() or [other.cell]:
        renamed = {part: sympy.Symbol(f"other {part}", real=True) for part in face.frame.normal if part.is_Symbol}
        m = tuple(part.xreplace(renamed) for part in face.frame.normal)
        if n == m:
            totals = [flow.get(axis, 0) - counterflow.get(axis, sympy.S.Zero) for axis in range(len(n))]
        else:
            outgoing = Add(*(rate * m[axis] for axis, rate in flow.items()))
            totals = [outgoing + Add(*(rate.xreplace(renamed) * n[axis] for axis, rate in counterflow.items()))]
        for total in totals:
            rest = total.xreplace({slope: slope for slope in total.atoms(sympy.Derivative)} | zeros)
            for unit in (unit for unit in (n, m) if unit[0].is_Symbol):
                rest = on_sphere(rest, unit)
            if shortest(rest) != 0:
                return False
    return True
